"""The OpenAPI document, generated from the endpoints and the types that they really use."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec
from starlette.routing import compile_path

from ranvier.schemas.api import Problem
from ranvier.services.http.routing import Endpoint


def openapi_document(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    types = [Problem, *(t for e in endpoints for t in (e.takes, e.gives) if t is not None)]
    references, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(types, references, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        path = compile_path(endpoint.path)[1]
        paths.setdefault(path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Ranvier", "version": version("ranvier")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, schemas: dict[Any, dict[str, Any]]) -> dict[str, Any]:
    def body(*types: Any) -> dict[str, Any]:
        options = [schemas[type_] for type_ in types if type_ is not None]
        schema = options[0] if len(options) == 1 else {"anyOf": options}
        return {"content": {"application/json": {"schema": schema}}} if options else {}

    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "query", "description": meaning, "schema": {"type": json_type}}
        for name, (json_type, meaning) in endpoint.query.items()
    ]
    parameters += [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in compile_path(endpoint.path)[2]
    ]
    operation = {
        "summary": endpoint.summary,
        "security": []
        if endpoint.is_public
        else [{"token": [endpoint.role] if endpoint.role else []}],
        "parameters": parameters,
        "responses": {
            "2XX": {"description": "Done", **body(endpoint.gives)},
            "default": {"description": "Refused, with the cause", **body(Problem, endpoint.gives)},
        },
    }
    if endpoint.takes is not None:
        operation["requestBody"] = {"required": True, **body(endpoint.takes)}
    if endpoint.is_upload:
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": {}}}
    return operation
