import { h, note } from "./dom.js";
import { t } from "./language.js";

/**
 * What a registry's moderators say of an app. Each is an element of its own, so that no name can spell it.
 * @param {{ verified?: boolean, featured?: boolean }} app
 */
export function marksOf(app) {
  const labels = [app.verified && t("Verified creator"), app.featured && t("Featured")];
  return labels.filter(Boolean).map((label) => h("small", { class: "mark" }, label));
}

/**
 * What a creator is told of the app that theirs is made from, before they publish.
 * @param {{ slug: string | null, version: number, license: string | null }} original
 */
export function originalNote(original) {
  return note([
    h(
      "p",
      {},
      original.slug ? t("Based on {slug}, version {version}", original) : t("Based on an app for adults only (NSFW)"),
    ),
    h("p", {}, original.license ? t("Its licence: {license}", original) : t("It states no licence.")),
  ]);
}
