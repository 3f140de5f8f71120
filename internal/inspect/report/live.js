// Keeps the page of an open run current. It changes only what differs, so whatever the reader has
// opened, scrolled to, selected or focused stays as it is.
"use strict";

const pause = 5000, timeout = 45000;
const isElement = node => node.nodeType === Node.ELEMENT_NODE;
const keyOf = node => isElement(node) ? `${node.nodeName}#${node.id}.${node.classList[0]}` : node.nodeName;

function patch(shown, fresh) {
  if (!isElement(shown)) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const spare = Map.groupBy(shown.childNodes, keyOf);
  const children = [...fresh.childNodes].map(child => {
    const twin = spare.get(keyOf(child))?.shift();
    if (twin) patch(twin, child);
    return twin ?? child;
  });
  [...spare.values()].flat().forEach(unused => unused.remove());
  arrange(shown, children);
}

// An element that is moved loses its scroll position, so text is moved in its place.
function arrange(parent, children) {
  let next = parent.firstChild;
  for (const child of children) {
    while (child.parentNode === parent && isElement(child) && !isElement(next)) next = next.nextSibling;
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

async function load() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(timeout) });
  if (!reply.ok) throw new Error(`the server answered ${reply.status}`);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!page.getElementById("runs")) throw new Error("another page came, such as a login");
  return page;
}

const runs = document.getElementById("runs"), stale = document.getElementById("stale");
let updated = new Date();

async function update() {
  try {
    const page = await load(), focused = document.activeElement;
    patch(runs, page.getElementById("runs"));
    document.title = page.title;
    focused?.focus({ preventScroll: true });
    updated = new Date();
    stale.hidden = true;
  } catch (error) {
    stale.textContent = `This is the run as of ${updated.toISOString().slice(11, 19)} UTC. The last update failed (${error.message}), and another follows.`;
    stale.hidden = false;
  }
  if (runs.hasAttribute("data-live")) setTimeout(update, pause);
}

setTimeout(update, pause);
