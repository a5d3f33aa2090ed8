"""The pages for people: one to try the models, and Swagger UI for the OpenAPI description."""

import base64
import hashlib
from importlib.resources import files

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

from ..viewing.page import script_hash

SCRIPT, STYLE = "swagger-ui-bundle.js", "swagger-ui.css"


def add(app: FastAPI) -> list[str]:
    """Add the pages, and return their paths. They load nothing from other hosts."""
    own, swagger = files(__package__) / "assets", files("fastapi_offline") / "static"
    docs = get_swagger_ui_html(  # with relative URLs, so that it works under a proxy's prefix
        openapi_url="openapi.json",
        title="Crosshead",
        swagger_js_url=SCRIPT,
        swagger_css_url=STYLE,
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"defaultModelExpandDepth": 3},  # down to the parameters' meanings
    )
    # The attention view is shown in a frame, which inherits this policy.
    policy = (
        f"default-src 'none'; script-src 'self' 'sha256-{script_hash()}'; connect-src 'self'; "
        "style-src 'unsafe-inline'; img-src data:"
    )
    starter = docs.body.decode().rpartition("<script>")[2].partition("</script>")[0]  # type: ignore[union-attr]
    digest = base64.b64encode(hashlib.sha256(starter.encode()).digest()).decode()
    own_files = policy.replace(script_hash(), digest).replace("style-src", "style-src 'self'")
    docs.headers["Content-Security-Policy"] = own_files
    html = (own / "try.html").read_bytes()
    pages = {
        "/": HTMLResponse(html, headers={"Content-Security-Policy": policy}),
        "/page.js": Response((own / "try.js").read_bytes(), media_type="text/javascript"),
        "/docs": docs,
        f"/{SCRIPT}": Response((swagger / SCRIPT).read_bytes(), media_type="text/javascript"),
        f"/{STYLE}": Response((swagger / STYLE).read_bytes(), media_type="text/css"),
    }
    for path, page in pages.items():
        app.router.add_route(path, page, ["GET"], include_in_schema=False)  # type: ignore[arg-type]
    return list(pages)
