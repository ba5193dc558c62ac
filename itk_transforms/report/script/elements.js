// Finding and making the page's elements. Text stays text: nothing here parses markup.

export const byId = (id) => document.getElementById(id);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

/** The value of the checked radio button of this name, if there are such buttons. */
export const chosen = (name) => document.querySelector(`[name=${name}]:checked`)?.value;

/** Tell the user, and a screen reader, what has happened or what to do next. */
export function say(text) {
  byId("status").textContent = text;
}
