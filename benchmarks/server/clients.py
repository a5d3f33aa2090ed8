"""Clients on bare sockets, which leave nearly all of the machine to the server."""

import asyncio
import json
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle, islice

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def post(connection: Connection, path: str, text: str) -> int:
    reader, writer = connection
    body = json.dumps({"inputs": text}).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
    reply = await reader.readuntil(b"\r\n\r\n")
    await reader.readexactly(int(re.search(rb"content-length: (\d+)", reply)[1]))
    return int(reply.split()[1])


async def in_turn(
    port: int, path: str, texts: Iterable[str], clients: int
) -> tuple[float, list[float]]:
    """A client sends again once it has a reply. Gives the whole time, and each latency."""
    waiting, latencies = iter(texts), []

    async def client(connection: Connection) -> None:
        for text in waiting:
            start = time.perf_counter()
            if (status := await post(connection, path, text)) != 200:
                raise RuntimeError(f"The server answered {status}.")
            latencies.append(time.perf_counter() - start)
        connection[1].close()

    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in range(clients)]
    start = time.perf_counter()
    await asyncio.gather(*map(client, connections))
    return time.perf_counter() - start, latencies


async def at_rate(port: int, texts: Sequence[str], rate: float, seconds: float) -> Counter[object]:
    """Requests go out on time, answered or not. Counts the outcomes."""
    outcomes: Counter[object] = Counter()
    idle: list[Connection] = []

    async def request(text: str) -> None:
        try:
            connection = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", port)
            status = await post(connection, "/", text)
            idle.append(connection)
        except (OSError, EOFError) as error:
            status = type(error).__name__
        outcomes[status] += 1

    start = time.perf_counter()
    async with asyncio.TaskGroup() as requests:
        for number, text in enumerate(islice(cycle(texts), round(rate * seconds))):
            if (early := start + number / rate - time.perf_counter()) > 0 or number % 16 == 0:
                await asyncio.sleep(max(early, 0))
            requests.create_task(request(text))
    for _, writer in idle:
        writer.close()
    return outcomes
