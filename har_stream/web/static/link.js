// One request and one reply at a time, so that a slow page only slows itself.
// Safari refuses a WebSocket to a self-signed server even after the warning is accepted;
// the same messages then go by POST.

const TIMEOUT_MS = 5000;
const token = new URLSearchParams(location.search).get("token");
let socket = null;
let posting = false;

export class Refused extends Error {}

export function address(path, query = {}) {
  return `${location.origin}${path}?${new URLSearchParams({ ...query, token })}`;
}

function nextEvent(name) {
  return new Promise((resolve, reject) => {
    socket[`on${name}`] = resolve;
    socket.onclose = reject;
    setTimeout(reject, TIMEOUT_MS);
  });
}

async function bySocket(body) {
  if (socket?.readyState !== WebSocket.OPEN) {
    socket = new WebSocket(address("/exchange").replace("http", "ws"));
    await nextEvent("open");
  }
  socket.send(body);
  return JSON.parse((await nextEvent("message")).data);
}

async function byPost(body) {
  const signal = AbortSignal.timeout?.(TIMEOUT_MS);
  const response = await fetch(address("/exchange"), { method: "POST", body, signal });
  if ([400, 403].includes(response.status)) throw new Refused(await response.text());
  return response.json();
}

export async function exchange(request) {
  const body = JSON.stringify(request);
  if (!posting) {
    try {
      return await bySocket(body);
    } catch {
      socket?.close();
    }
  }
  posting = false; // If this fails too, the WebSocket gets the next try.
  const reply = await byPost(body);
  posting = true;
  return reply;
}
