// Puts a Copy button after each [data-copy]. The attribute's value, if any, names what is copied.

for (const source of document.querySelectorAll("[data-copy]")) {
  const label = `Copy ${source.dataset.copy}`.trim();
  const button = document.createElement("button");
  Object.assign(button, { type: "button", className: "copy quiet", textContent: label });
  button.ariaLive = "polite";
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent.trim());
      button.textContent = "Copied";
    } catch {
      // A site on plain HTTP has no clipboard.
      getSelection().selectAllChildren(source);
      button.textContent = "Selected: press Ctrl+C";
    }
    setTimeout(() => (button.textContent = label), 2500);
  });
  source.after(button);
}
