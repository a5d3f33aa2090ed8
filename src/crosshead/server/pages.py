"""The pages for people: one to try the models, and Swagger UI for the OpenAPI description."""

import base64
import hashlib
from importlib.resources import files
from string import Template

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

from ..viewing.page import script_hash

SCRIPT, STYLE = "swagger-ui-bundle.js", "swagger-ui.css"
SCRIPTS = ("dom", "requests", "options", "tasks", "page")


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def digest(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def policy(source: str, *digests: str) -> str:
    """A content security policy that allows only these scripts, and files from this source."""
    scripts = " ".join(f"'sha256-{one}'" for one in digests)
    return (
        f"default-src 'none'; script-src {source} {scripts}; connect-src 'self'; "
        f"style-src {source} 'unsafe-inline'; img-src data:"
    )


def add(app: FastAPI) -> list[str]:
    """Add the pages, and return their paths. They load nothing from other hosts."""
    swagger = files("fastapi_offline") / "static"
    docs = get_swagger_ui_html(  # with relative URLs, so that it works under a proxy's prefix
        openapi_url="openapi.json",
        title="Crosshead",
        swagger_js_url=SCRIPT,
        swagger_css_url=STYLE,
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"defaultModelExpandDepth": 3},  # down to the parameters' meanings
    )
    starter = docs.body.decode().rpartition("<script>")[2].partition("</script>")[0]  # type: ignore[union-attr]
    docs.headers["Content-Security-Policy"] = policy("'self'", digest(starter))
    # All in one reply, since under a prefix with no slash after it, a relative URL would miss.
    script = "\n".join(['"use strict";', *(asset(f"{name}.js") for name in SCRIPTS)])
    html = Template(asset("page.html")).substitute(style=asset("page.css"), script=script)
    # The attention view is shown in a frame, which inherits this policy.
    own = policy("", digest(script), script_hash())
    pages = {
        "/": HTMLResponse(html, headers={"Content-Security-Policy": own}),
        "/docs": docs,
        f"/{SCRIPT}": Response((swagger / SCRIPT).read_bytes(), media_type="text/javascript"),
        f"/{STYLE}": Response((swagger / STYLE).read_bytes(), media_type="text/css"),
    }
    for path, page in pages.items():
        app.router.add_route(path, page, ["GET"], include_in_schema=False)  # type: ignore[arg-type]
    return list(pages)
