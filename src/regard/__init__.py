"""Human-centered computer vision: find out whether an image model's explanations are true."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from regard.attribution.explain import explain as explain
    from regard.data.images import ImageSet as ImageSet
    from regard.data.layouts import open_images as open_images
    from regard.data.map_files import load_maps as load_maps
    from regard.data.maps import Maps as Maps
    from regard.errors import RegardError as RegardError
    from regard.faithfulness.imputers import impute as impute
    from regard.faithfulness.result import RoadResult as RoadResult
    from regard.faithfulness.road import road as road
    from regard.nn.classifier import Classifier as Classifier
    from regard.nn.loading import load_model as load_model
    from regard.workflows.audit import audit as audit
    from regard.workflows.audit_result import Audit as Audit
    from regard.workflows.audit_result import load_audit as load_audit
    from regard.workflows.explain import save_explanations as save_explanations

# Names load on first use, so that `import regard` and `regard --help` do not wait for torch.
_HOMES = {
    "Audit": "workflows.audit_result",
    "Classifier": "nn.classifier",
    "ImageSet": "data.images",
    "Maps": "data.maps",
    "RegardError": "errors",
    "RoadResult": "faithfulness.result",
    "audit": "workflows.audit",
    "explain": "attribution.explain",
    "impute": "faithfulness.imputers",
    "load_audit": "workflows.audit_result",
    "load_maps": "data.map_files",
    "load_model": "nn.loading",
    "open_images": "data.layouts",
    "road": "faithfulness.road",
    "save_explanations": "workflows.explain",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'regard' has no attribute {name!r}")
    return getattr(import_module(f"regard.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
