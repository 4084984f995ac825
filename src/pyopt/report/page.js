// The IR after a pass is inflated only when it is opened, which keeps the page small and quick.
async function inflate(stage) {
  const bytes = Uint8Array.from(atob(stage.dataset.ir), (character) => character.charCodeAt(0));
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  stage.querySelector("pre").textContent = await new Response(inflated).text();
}

for (const stage of document.querySelectorAll("details[data-ir]")) {
  // A stage may have been opened while the rest of the page was loading.
  if (stage.open) inflate(stage);
  else stage.addEventListener("toggle", () => inflate(stage), { once: true });
}

document.querySelector(".source").addEventListener("click", ({ target }) => {
  for (const value of document.querySelectorAll(".chosen")) value.classList.remove("chosen");
  for (const value of document.querySelectorAll(`[data-set="${target.dataset.set}"]`)) value.classList.add("chosen");
});
