// The ways to give the page files: choosing, dropping, pasting, and the samples.

export function watchInputs(onFiles) {
  const open = (files) => files.length && onFiles([...files]);

  const picker = document.querySelector("#picker");
  document.querySelector("#choose").addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    open(picker.files);
    picker.value = ""; // so that the same file can be chosen again
  });

  addEventListener("paste", (event) => open(event.clipboardData.files));

  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") open(event.dataTransfer.files);
    });
  }

  for (const button of document.querySelectorAll("#samples button")) {
    const { src } = button.querySelector("img");
    const bytes = fetch(src).then((response) => response.blob());
    button.addEventListener("click", async () =>
      open([new File([await bytes], src.split("/").pop())]),
    );
  }
}
