// Confirming and changing labels on the page of `predict`, and saving them for `fit --labels`.
"use strict";

const MOST_CHOICES = 9; // as many as there are digits to choose them with
const byId = (id) => document.getElementById(id);
const settings = JSON.parse(byId("settings").textContent);
const storageKey = `hubless-${settings.key}`;
const cards = [...document.querySelectorAll(".photos figure")];
const viewer = byId("viewer");

let labels = new Map(); // from a photo's id to the label that the user gave it
let position = 0; // of the card in the viewer
let canRemember = true;
let isSaved = true;

function recall() {
  try {
    if (canRemember) labels = new Map(JSON.parse(localStorage.getItem(storageKey)));
  } catch {
    canRemember = false;
  }
}

// Give a card a label, or with an empty one take it away.
function setLabel(card, label) {
  recall(); // the page may be open in another tab too
  if (label) labels.set(card.dataset.id, label);
  else labels.delete(card.dataset.id);
  isSaved = false;
  try {
    localStorage.setItem(storageKey, JSON.stringify([...labels]));
  } catch {
    canRemember = false;
  }
  drawCard(card);
  drawCount();
}

const addedClasses = () => [...new Set(labels.values())].filter((c) => !settings.classes.includes(c));
const allClasses = () => [...settings.classes, ...addedClasses()];

// The class that a typed name means: a known one whatever its capitals, or else a new one.
function classCalled(typed) {
  const name = typed.trim().normalize("NFC");
  const classes = allClasses();
  if (classes.includes(name)) return name;
  return classes.find((c) => c.toLowerCase() === name.toLowerCase()) ?? name;
}

// The classes that get a button. If they all do, each keeps its digit from photo to photo.
function choicesFor(card) {
  const classes = allClasses();
  if (classes.length <= MOST_CHOICES) return classes;
  const recent = [...labels.values()].reverse();
  const likeliest = [card.dataset.label, card.dataset.second, labels.get(card.dataset.id), ...recent];
  return [...new Set([...likeliest, ...classes].filter(Boolean))].slice(0, MOST_CHOICES);
}

function drawCard(card) {
  const label = labels.get(card.dataset.id);
  const predicted = card.dataset.label;
  card.classList.toggle("confirmed", Boolean(label) && (label === predicted || !predicted));
  card.classList.toggle("changed", Boolean(label && predicted) && label !== predicted);
  const button = card.querySelector(".confirm");
  if (label) button.textContent = `✓ ${label}`;
  else button.textContent = predicted ? "Confirm" : "Label";
}

function drawCount() {
  const count = `${labels.size.toLocaleString("en")} of ${cards.length.toLocaleString("en")} checked`;
  byId("count").textContent = canRemember ? count : `${count}. Save before you leave.`;
  byId("save").disabled = labels.size === 0;
}

function choiceButton(name, number, card) {
  const button = document.createElement("button");
  const digit = document.createElement("kbd");
  digit.textContent = number + 1;
  button.append(digit, ` ${name}`);
  button.setAttribute("aria-pressed", name === labels.get(card.dataset.id));
  button.addEventListener("click", () => choose(name));
  return button;
}

function show(wanted) {
  position = Math.max(0, Math.min(cards.length - 1, wanted));
  const card = cards[position];
  const picture = card.querySelector("img");
  if (picture) byId("large").src = picture.src;
  else byId("large").removeAttribute("src");
  const example = card.querySelector(".example");
  byId("nearest").hidden = !example;
  byId("nearest").firstElementChild.className = example?.className ?? "";

  const section = card.parentElement.previousElementSibling.firstElementChild.textContent;
  const neighbours = [...card.parentElement.children];
  byId("position").textContent = `${section}: ${neighbours.indexOf(card) + 1} of ${neighbours.length}`;
  byId("caption").replaceChildren(card.querySelector("figcaption").cloneNode(true));
  byId("choices").replaceChildren(...choicesFor(card).map((c, n) => choiceButton(c, n, card)));
  byId("classes").replaceChildren(...allClasses().map((name) => new Option(name, name)));
  byId("name").value = "";
  byId("clear").disabled = !labels.has(card.dataset.id);
  if (!viewer.open) viewer.showModal();
  viewer.focus();
}

// Label the photo in the viewer, and go on to the next.
function choose(label) {
  if (!label) return;
  setLabel(cards[position], label);
  if (position + 1 < cards.length) show(position + 1);
  else viewer.close();
}

function clear() {
  setLabel(cards[position], "");
  show(position);
}

// A cell as `to_csv` writes it: an apostrophe keeps a spreadsheet from running it as a formula.
function cell(text) {
  const isNumber = /^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$/.test(text);
  const safe = /^'*[=+\-@\t\r\n]/.test(text) && !isNumber ? `'${text}` : text;
  return `"${safe.replaceAll('"', '""')}"`;
}

function save() {
  const rows = [...labels].map((row) => `${row.map(cell).join(",")}\n`);
  const link = document.createElement("a");
  // Excel needs the byte order mark to read UTF-8.
  link.href = URL.createObjectURL(new Blob(["\ufeffid,label\n", ...rows], { type: "text/csv" }));
  link.download = "corrections.csv";
  link.click();
  isSaved = true;
}

function onViewerKey(event) {
  const isTyping = event.target === byId("name");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const card = cards[position];
  if (event.key === "ArrowRight") show(position + 1);
  else if (event.key === "ArrowLeft") show(position - 1);
  else if (event.key === "Delete" || event.key === "Backspace") clear();
  else if (/^[1-9]$/.test(event.key)) choose(choicesFor(card)[event.key - 1]);
  else if (event.key === "Enter" && event.target === viewer) {
    choose(labels.get(card.dataset.id) ?? card.dataset.label);
  } else {
    if (/^\p{L}$/u.test(event.key)) byId("name").focus(); // the letter then lands there
    return;
  }
  event.preventDefault();
}

function onCardClick(event) {
  const button = event.target.closest(".photos button");
  if (!button) return;
  const card = button.closest("figure");
  const label = labels.get(card.dataset.id);
  const predicted = card.dataset.label;
  // A label that was changed isn't undone by one stray tap: that opens the viewer.
  const toggles = button.matches(".confirm") && predicted && (!label || label === predicted);
  if (toggles) setLabel(card, label ? "" : predicted);
  else show(cards.indexOf(card));
}

function drawAll() {
  recall();
  cards.forEach(drawCard);
  drawCount();
}

document.addEventListener("click", onCardClick);
viewer.addEventListener("keydown", onViewerKey);
viewer.addEventListener("close", () => cards[position].querySelector(".open").focus());
byId("previous").addEventListener("click", () => show(position - 1));
byId("next").addEventListener("click", () => show(position + 1));
byId("close").addEventListener("click", () => viewer.close());
byId("clear").addEventListener("click", clear);
byId("save").addEventListener("click", save);
byId("other").addEventListener("submit", (event) => {
  event.preventDefault();
  choose(classCalled(byId("name").value));
});
addEventListener("storage", drawAll);
addEventListener("beforeunload", (event) => {
  if (!canRemember && !isSaved) event.preventDefault();
});
drawAll();
