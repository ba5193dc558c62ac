// The links from findings and rows to their places.

import { all, byId, say } from "./elements.js";
import { distance } from "./vectors.js";

const REMARKS = {
  ring: (name) => `Ring ${name}: the arrow leads to where the warped image looks most like it.`,
  label: (name) => `Label ${name}: its two outlines lie farthest apart along the white line.`,
  place: (name) => name,
};

/** Returns the marks that the links stand for. */
export function connectLinks(viewer, labels) {
  const links = all("a[data-mark]");
  const marks = links.map((link) => {
    const mark = JSON.parse(link.dataset.mark);
    return { ...mark, name: link.textContent, gap: labels[mark.label]?.gap };
  });
  let last = -1;

  /** Go to a link's place. If it is a finding about a ring or a pair, that mark is selected. */
  function follow(number) {
    last = (number + links.length) % links.length;
    const own = marks[last];
    const isSubject = (other) => other.moving && distance(other.fixed, own.fixed) === 0;
    const subject = own.kind === "place" ? marks.find(isSubject) : null;
    const mark = subject ?? own;
    if (mark.gap) faceGap(viewer.cameras.fixed, ...mark.gap);
    viewer.visit(mark);
    say(REMARKS[own.kind]?.(own.name) ?? partnerRemark(viewer, own));
  }

  links.forEach((link, number) => {
    link.addEventListener("click", () => {
      follow(number);
      setTimeout(() => byId("status").focus({ preventScroll: true })); // Once it has scrolled.
    });
    link.closest("tr")?.addEventListener("click", ({ target }) => {
      const isCopying = !getSelection().isCollapsed;
      if (target !== link && !isCopying) link.click();
    });
  });
  if (links.length) {
    byId("stepping").hidden = false;
    byId("previous").addEventListener("click", () => follow(Math.max(last, 0) - 1));
    byId("next").addEventListener("click", () => follow(last + 1));
  }
  return marks;
}

/** If a gap runs mostly through the slices, turn to those that show most of it. */
function faceGap({ image, view }, from, to) {
  const depth = ({ across: [axis] }) => Math.abs(to[axis] - from[axis]) * image.spacing[axis];
  if (depth(view) <= image.between(from, to) / 2) return;
  const [best] = image.views.toSorted((a, b) => depth(a) - depth(b));
  document.querySelector(`[name=view][value=${best.name}]`)?.click();
}

function partnerRemark(viewer, mark) {
  const camera = viewer.cameras.fixed;
  if (!camera.image.contains(mark.fixed)) return `${mark.name} lies outside the fixed image.`;
  const slices = Math.abs(Math.round(viewer.landing(mark)[camera.across]) - camera.slice);
  const away = slices ? `, ${slices} ${slices > 1 ? "slices" : "slice"} from this one` : "";
  return `${mark.name}: the arrow leads to where its partner landed${away}.`;
}
