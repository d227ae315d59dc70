// The way back from an error, through the history, so that the browser restores what was typed.
const back = document.getElementById("back");
back.hidden = history.length < 2;
back.addEventListener("click", () => history.back());
