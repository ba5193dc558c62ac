// The links from findings and rows to their places.

import { all, byId, say } from "./elements.js";

const REMARKS = {
  ring: (name) => `Ring ${name}. The arrow leads to where the warped image shows the same thing.`,
  label: (name) => `${name}: here its two outlines lie farthest apart.`,
  place: (name) => name,
};

/** Returns the marks that the links stand for. */
export function connectLinks(viewer) {
  const links = all("a[data-mark]");
  let last = -1;
  const marks = links.map((link, number) => {
    const mark = { ...JSON.parse(link.dataset.mark), name: link.textContent };
    (link.closest("tr") ?? link).addEventListener("click", (event) => {
      if (event.target !== link) {
        if (getSelection().isCollapsed) link.click(); // Otherwise its numbers are being copied.
        return;
      }
      follow(number);
      setTimeout(() => byId("status").focus({ preventScroll: true })); // The link has scrolled.
    });
    return mark;
  });

  function follow(number) {
    last = (number + links.length) % links.length;
    viewer.visit(marks[last]);
    say(REMARKS[marks[last].kind]?.(marks[last].name) ?? partnerRemark(viewer, marks[last]));
  }

  if (links.length) {
    byId("stepping").hidden = false;
    byId("previous").addEventListener("click", () => follow(Math.max(last, 0) - 1));
    byId("next").addEventListener("click", () => follow(last + 1));
  }
  return marks;
}

function partnerRemark(viewer, mark) {
  const camera = viewer.cameras.fixed;
  if (!camera.image.contains(mark.fixed)) return `${mark.name} lies outside the fixed image.`;
  const slices = Math.abs(Math.round(viewer.landing(mark)[camera.across]) - camera.slice);
  const away = slices ? `, ${slices} ${slices > 1 ? "slices" : "slice"} from this one` : "";
  return `${mark.name}: the arrow leads to where its partner landed${away}.`;
}
