"""The one page shell: self-contained HTML with no script, in which all text is escaped."""

import base64
import io
import warnings
from collections.abc import Iterable
from html import escape
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from PIL import Image

from regard.render.plots import STYLE

_THUMBNAIL_SIDE = 256


class Tile(NamedTuple):
    picture: Image.Image
    caption: str


class Example(NamedTuple):
    """One case in a gallery."""

    title: str
    about: str
    rows: list[list[Tile]]


def _fix_layout(drawing: Figure) -> None:
    """Lay a figure out as SVG, once. While it has a layout engine, `savefig` draws it twice."""
    if engine := drawing.get_layout_engine():
        FigureCanvasSVG(drawing)
        drawing.set_dpi(72)
        engine.execute(drawing)
        drawing.set_layout_engine(None)


def data_uri(image: Figure | Image.Image) -> str:
    buffer = io.BytesIO()
    if isinstance(image, Figure):
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            _fix_layout(image)
            image.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
        kind = "svg+xml"
    else:
        scale = _THUMBNAIL_SIDE / max(image.size)
        size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
        image = image.resize(size, Image.Resampling.NEAREST if scale > 2 else Image.Resampling.LANCZOS)
        image.save(buffer, "JPEG", quality=85)
        kind = "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def minus(figures: str) -> str:
    return figures.replace("-", "\N{MINUS SIGN}")


def number(value: Any, digits: int = 2) -> str:
    return "\N{EN DASH}" if pd.isna(value) else minus(f"{value:z.{digits}f}")


def percent(value: Any, digits: int = 0) -> str:
    return number(value) if pd.isna(value) else f"{value:.{digits}%}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else number(p, 3)


def render_page(package: str, template: str, **context: Any) -> str:
    """Fill a template from `package`'s templates folder. It may extend page.html."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("regard.render")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(data_uri=data_uri, minus=minus, number=number, percent=percent, p_value=p_value)
    return environment.get_template(template).render(context)


def notebook_view(sentences: Iterable[str], drawing: Figure, table: pd.DataFrame) -> str:
    """A result as a notebook cell shows it."""
    text = "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences)
    return f'{text}<img alt="Ranked intervals" src="{data_uri(drawing)}">{table.to_html(float_format="%.3f")}'
