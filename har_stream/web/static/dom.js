// Text reaches the page only through textContent, so that names stay text.

export const $ = (id) => document.getElementById(id);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Show the text, or hide the element when there is none. */
export function say(element, text) {
  element.hidden = !text;
  setText(element, text ?? "");
}

/** Keep one child per item. Children are copies of a <template>, and are reused so that they animate. */
export function fill(parent, templateId, items, update) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  while (parent.children.length < items.length) parent.append($(templateId).content.cloneNode(true));
  items.forEach((item, index) => update(parent.children[index], item));
}
