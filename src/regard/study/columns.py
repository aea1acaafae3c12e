"""The layout of an export: its kind of result, and the columns of its tables."""

EXPORT_KIND = "study export"
_HEADINGS = {
    "participants": "participant condition order finished duration_s failed_attention failed_comprehension "
    "median_rt_ms",
    "trials": "participant condition block task round trial image label predicted foil model_correct explanation about "
    "position response expected correct agreed initial advice final rt_ms reloads",
    "items": "participant condition round page item kind response value passed attempt rt_ms",
    "lessons": "participant condition round page strategy rank image rt_ms",
    "labels": "participant image label",
    "clicks": "viewer image trial x y start_ms duration_ms image_width image_height sigma_px",
}
COLUMNS = {table: headings.split() for table, headings in _HEADINGS.items()}
