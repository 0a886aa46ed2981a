// What a page gains from a script. Text from the server is only ever set as text.

const find = selector => document.querySelector(selector);

// Keys

const links = { ArrowLeft: "a[rel=prev]", ArrowRight: "a[rel=next]", Escape: "a[rel=up]" };

addEventListener("keydown", event => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey && event.key !== "/") return;
  if (event.target.matches("input:not([type=checkbox]), select, textarea, audio, video")) return;
  if (event.key === "/" && find("#q")) {
    event.preventDefault();
    find("#q").select();
  } else if (event.key === "x") {
    event.target.closest(".card")?.querySelector(".tick input")?.click();
  } else if (event.key === "Enter" && event.target.matches("[type=checkbox]")) {
    // The browser would press the form's first button, and so set a null or delete the rows.
    event.preventDefault();
    event.target.click();
  } else if (event.key in links) {
    find(links[event.key])?.click();
  }
});

// The keyboard goes on from the choice that was just made, or from the row that was just left.
const landing = location.hash ? document.getElementById(location.hash.slice(1)) : null;
(landing?.querySelector("h2 a") ?? landing)?.focus({ preventScroll: true });

// The form that holds the state

addEventListener("change", event => {
  if (!event.target.matches("select[form=state]")) return;
  const url = new URL(location);
  url.searchParams.set(event.target.name, event.target.value);
  if (!event.target.value) url.searchParams.delete(event.target.name);
  if (event.target.matches("#sort, #order")) url.searchParams.delete("page");
  url.hash = event.target.id;
  location.assign(url);
});

find("#state")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) {
    if (value === "") formData.delete(name);
  }
});

// Back must show the filter that is in force, not the one that was typed next.
addEventListener("pageshow", event => event.persisted && find("#state")?.reset());

// Pictures and players

async function explain(element) {
  const { explained } = element.dataset;
  const note = document.createElement("p");
  note.className = "blank problem";
  note.textContent = "This browser cannot show the file.";
  const response = await fetch(explained ?? element.src, { headers: { Range: "bytes=0-0" } }).catch(() => null);
  if (response && !response.ok && response.status !== 416) note.textContent = await response.text();
  if (element.matches(".layer")) note.textContent = "The mask: " + note.textContent;
  element.replaceWith(note);
}

function settle(picture) {
  if (picture.naturalWidth === 0) explain(picture);
  // The pixels of a tiny picture are its content, and should not be blurred.
  else if (picture.naturalWidth * 4 < picture.width) picture.classList.add("tiny");
}

document.addEventListener("load", ({ target }) => target.matches?.(".picture img") && settle(target), true);
document.addEventListener("error", ({ target }) => target.matches?.(".picture img, audio, video") && explain(target), true);
for (const picture of document.querySelectorAll(".picture img")) {
  if (picture.complete && picture.currentSrc) settle(picture);
}

// Whoever opens a recording wants to hear it.
find("figure:first-child audio")?.play().catch(() => {});

// Editing

const ticks = () => [...document.querySelectorAll(".tick input")];

function showSelection() {
  const form = find("#edit");
  if (!form) return;
  const ticked = ticks().filter(tick => tick.checked).length;
  const all = find("#all").checked;
  form.querySelector("output").value = all ? "Selected:" : ticked ? `${ticked} selected` : "Select";
  for (const button of form.querySelectorAll("[name=action]")) button.disabled = !all && !ticked;
  find("#page").hidden = all;
  find("#page").textContent = ticked === ticks().length ? "None" : "This page";
  find("#value")?.setAttribute("list", find("#column").selectedOptions[0].dataset.choices);
}

addEventListener("change", showSelection);
addEventListener("pageshow", showSelection);
addEventListener("click", event => {
  const { confirm: question } = event.target.dataset;
  if (question && !confirm(question)) event.preventDefault();
  if (event.target.matches("#page")) {
    const checked = ticks().some(tick => !tick.checked);
    for (const tick of ticks()) tick.checked = checked;
    showSelection();
  }
});

// An edit comes back to the same page, and should to the same place on it.
addEventListener("submit", ({ target }) => {
  if (target.method === "post") sessionStorage.place = JSON.stringify([location.pathname + location.search, scrollY]);
});
const [placeURL, placeY] = JSON.parse(sessionStorage.place ?? "[]");
if (placeURL === location.pathname + location.search) scrollTo(0, placeY);
sessionStorage.removeItem("place");

// Counts that the page did not wait for

function parts(page) {
  return ["#problems", "#overview", "#tools", "#cards", "#pager"].map(id => page.querySelector(id));
}

async function count(url) {
  const sent = parts(document).map(part => part.outerHTML);
  const response = await fetch(url, { headers: { Accept: "text/html" } });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const counted = parts(page);
  const focused = document.activeElement;
  const ticked = ticks().filter(tick => tick.checked).map(tick => tick.value);
  parts(document).forEach((part, i) => counted[i].outerHTML !== sent[i] && part.replaceWith(counted[i]));
  for (const tick of ticks()) tick.checked = ticked.includes(tick.value);
  // A page that came before its rows has no form to edit them. One that has it keeps what was typed.
  if (!find("#edit")) find("#content").append(...page.querySelectorAll("#edit"));
  showSelection();
  if (!focused.isConnected) {
    const twin = [...document.querySelectorAll(focused.tagName)].find(e => e.id === focused.id && e.href === focused.href && e.rel === focused.rel);
    twin?.focus();
  }
}

const counted = find("[data-counted]")?.dataset.counted;
if (counted) count(counted).catch(() => (find(".counting a").textContent = "Count again"));
