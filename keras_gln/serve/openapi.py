"""The HTTP port's description of itself."""

from typing import Any

from keras_gln import __version__
from keras_gln.media.writing import FORMATS
from keras_gln.serve.client import PHOTO_MODEL
from keras_gln.serve.options import OPTIONS, PhotoOptions

MODEL_PATHS = (
    "/v1/models/{name}/versions/{version}",
    "/v1/models/{name}/labels/{label}",
    "/v1/models/{name}",
)
MEDIA_TYPES = {name: f"image/{name.lower()}" for name in FORMATS.values()} | {
    "JPEG2000": "image/jp2",
    "PPM": "image/x-portable-anymap",
}

STRING, NUMBER, BOOLEAN = ({"type": name} for name in ("string", "number", "boolean"))
BINARY = STRING | {"format": "binary"}
PATH = {
    "name": STRING | {"examples": [PHOTO_MODEL, "face-x4"]},
    "version": {"type": "integer", "minimum": 0, "examples": [1]},
}
FAILURES = {
    "400": "An option or a file cannot be used. The message names it, and the cause.",
    "404": "No such model or version.",
    "413": "The request is past a limit on its size.",
    "429": "The server is overloaded. Try again shortly.",
    "default": "The server, or the backend behind it, has failed.",
}


def description() -> dict[str, Any]:
    paths: dict[str, Any] = {"/v1/upscale": {"post": _upscale()}}
    for path in filter(lambda path: "{label}" not in path, reversed(MODEL_PATHS)):
        parameters = [
            {"name": name, "in": "path", "required": True, "schema": schema}
            for name, schema in PATH.items()
            if f"{{{name}}}" in path
        ]
        paths |= {
            f"{path}:predict": {"parameters": parameters, "post": _predict()},
            path: {"parameters": parameters, "get": _operation("The state of each version")},
            f"{path}/metadata": {"parameters": parameters, "get": _operation("The signatures")},
        }
    paths["/health"] = {"get": _operation("Whether the server is up")}
    paths["/metrics"] = {"get": _operation("Metrics for Prometheus", {"text/plain": STRING})}
    return {
        "openapi": "3.1.0",
        "info": {"title": "gln serve", "version": __version__},
        "paths": paths,
        "components": {"schemas": {"Error": _object(error=STRING)}},
    }


def _upscale() -> dict[str, Any]:
    face = _object(
        box=_list(NUMBER) | {"description": "Left, top, width and height, in the input's pixels."},
        landmarks=_or_null(_list(_list(NUMBER))),
        score=_or_null(NUMBER),
        resolution=_or_null(NUMBER),
        model=_or_null(STRING),
        trusted=BOOLEAN,
    )
    described = _object(
        faces=_list(face), media_type=STRING, image=STRING | {"contentEncoding": "base64"}
    )
    answers = dict.fromkeys(MEDIA_TYPES.values(), BINARY) | {"application/json": described}
    bodies = {"application/octet-stream": BINARY, "multipart/form-data": _object(file=BINARY)}
    return _operation("The photo, enlarged and with its faces restored", answers) | {
        "parameters": list(map(_query, OPTIONS)),
        "requestBody": {"required": True, "content": _content(bodies)},
    }


def _query(name: str) -> dict[str, Any]:
    (meaning, schema), default = OPTIONS[name], getattr(PhotoOptions, name)
    schema = schema if default is None else schema | {"default": default}
    return {"name": name, "in": "query", "schema": schema, "description": meaning}


def _predict() -> dict[str, Any]:
    forms = [_object(instances=_list({})), _object(inputs={})]
    body = {"properties": {"signature_name": STRING}, "oneOf": forms}
    return _operation("The model's outputs, as TensorFlow Serving gives them") | {
        "requestBody": {"required": True, "content": _content({"application/json": body})}
    }


def _operation(summary: str, answers: dict[str, Any] | None = None) -> dict[str, Any]:
    good = _content(answers or {"application/json": {"type": "object"}})
    bad = _content({"application/json": {"$ref": "#/components/schemas/Error"}})
    failures = {code: {"description": text, "content": bad} for code, text in FAILURES.items()}
    return {
        "summary": summary,
        "responses": {"200": {"description": summary, "content": good}} | failures,
    }


def _content(schemas: dict[str, Any]) -> dict[str, Any]:
    return {media_type: {"schema": schema} for media_type, schema in schemas.items()}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    return schema | {"type": [schema["type"], "null"]}
