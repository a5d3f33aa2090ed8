// Talks to the server, wherever a proxy has put it, and says in plain words what went wrong.

const BASE = location.pathname.replace(/\/?$/, "/");
const GONE = "The server did not answer. It may have stopped, or the network may be down. " +
  "Start it again with crosshead serve, and then press Run. Your text is kept.";

class KeyNeeded extends Error {}

// A browser reports every failure of the network as a TypeError.
async function reaching(promise) {
  try {
    return await promise;
  } catch (error) {
    throw error instanceof TypeError ? new Error(GONE) : error;
  }
}

async function ask(path, body, signal) {
  const headers = { "Content-Type": "application/json", ...(kept.key && { Authorization: `Bearer ${kept.key}` }) };
  const posted = body && { method: "POST", body: JSON.stringify(body) };
  const reply = await reaching(fetch(BASE + path, { headers, signal, ...posted }));
  if (reply.ok) return reply;
  if (reply.status === 401) throw new KeyNeeded();
  const { error } = await reply.json().catch(() => ({})); // a proxy's own errors are not JSON
  if (!error && reply.status >= 502) throw new Error(GONE);
  throw new Error(error ?? `The request was refused, with the status ${reply.status}.`);
}

// Calls `onToken` for each token of a stream, and returns its last event.
async function follow(reply, onToken) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; ; ) {
    const { value, done } = await reaching(reader.read());
    if (done) throw new Error(GONE);
    const lines = (unread + value).split("\n\n");
    unread = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line.slice("data:".length)))) {
      if (event.error) throw new Error(event.error);
      onToken(event.token);
      if (event.details) return event;
    }
  }
}
