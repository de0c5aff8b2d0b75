"""An S3 server on the loopback that keeps its objects in memory, answers late, and counts. It checks no signature."""

import asyncio
import re
from collections import Counter
from email.utils import formatdate
from urllib.parse import unquote
from xml.sax.saxutils import escape

from aiohttp import web

WRITTEN = "2020-01-01T00:00:00.000Z"


class Store:
    """GET /counts gives the requests and bytes so far, by method and by the first folder of the key."""

    def __init__(self, objects, delay):
        self.objects, self.delay, self.counts = objects, delay, Counter()

    async def handle(self, request):
        if request.path == "/counts":
            return web.json_response(self.counts)
        key, body = request.path[1:].partition("/")[2], await request.read()
        await asyncio.sleep(self.delay)
        response = self.answer(request, key, body)
        kind = f"{request.method} {'margins' if '/margins/' in key else key.partition('/')[0]}"
        self.counts[f"{kind}|requests"] += 1
        self.counts[f"{kind}|bytes"] += len(body) + (len(response.body or b"") if request.method == "GET" else 0)
        return response

    def answer(self, request, key, body):
        headers = {"ETag": '"0"', "Last-Modified": formatdate(0, usegmt=True)}
        if "list-type" in request.query:
            return web.Response(body=self.listing(request.query.get("prefix", ""), "delimiter" in request.query))
        if request.method in ("POST", "DELETE"):
            keys = re.findall("<Key>(.*?)</Key>", body.decode()) or [key]
            for each in keys:
                self.objects.pop(each, None)
            deleted = "".join(f"<Deleted><Key>{each}</Key></Deleted>" for each in keys)
            return web.Response(body=f"<DeleteResult>{deleted}</DeleteResult>".encode())
        if request.method == "PUT":
            if "If-None-Match" in request.headers and key in self.objects:
                return web.Response(status=412)
            source = request.headers.get("x-amz-copy-source")
            self.objects[key] = self.objects[unquote(source).lstrip("/").partition("/")[2]] if source else body
            return web.Response(headers=headers, body=b"<CopyObjectResult/>" if source else b"")
        if key not in self.objects:
            return web.Response(status=404)
        content = self.objects[key]
        if "Range" not in request.headers:
            return web.Response(body=content, headers=headers)
        first, last, _ = request.http_range.indices(len(content))
        headers["Content-Range"] = f"bytes {first}-{last - 1}/{len(content)}"
        return web.Response(status=206, body=content[first:last], headers=headers)

    def listing(self, prefix, is_shallow):
        keys = {key for key in self.objects if key.startswith(prefix)}
        deep = {key for key in keys if is_shallow and "/" in key[len(prefix) :]}
        folders = sorted({key[: key.index("/", len(prefix)) + 1] for key in deep})
        rows = [f"<CommonPrefixes><Prefix>{escape(folder)}</Prefix></CommonPrefixes>" for folder in folders]
        rows += [
            f"<Contents><Key>{escape(key)}</Key><Size>{len(self.objects[key])}</Size>"
            f"<LastModified>{WRITTEN}</LastModified><ETag>0</ETag></Contents>"
            for key in sorted(keys - deep)
        ]
        return f"<ListBucketResult>{''.join(rows)}</ListBucketResult>".encode()


def serve(listener, objects, delay):
    """`listener` is a bound socket, and `objects` are bytes by key."""
    application = web.Application(client_max_size=2**31)
    application.router.add_route("*", "/{path:.*}", Store(objects, delay).handle)
    web.run_app(application, sock=listener, print=None, access_log=None, backlog=1024)
