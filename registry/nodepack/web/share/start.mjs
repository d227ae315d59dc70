// ComfyUI imports each .js file of the pack into its own page. This is the only module that acts, so it is not one.

import { startPage } from "./page.js";

startPage(document.querySelector(".phone"));
