// A shared cache gives this page to everyone. A visitor whom it does not suit goes on to the address of their own.
const address = new URL(location.href);
const named = new URLSearchParams({ lang: address.searchParams.get("lang") ?? "" });
const marks = await fetch(`/choices?${named}`)
  .then((reply) => (reply.ok ? reply.json() : null))
  .catch(() => null);

if (marks && (marks.personal || (marks.lang ?? "en") !== document.documentElement.lang)) {
  address.searchParams.delete("lang");
  for (const [name, value] of Object.entries(marks)) address.searchParams.set(name, value);
  // A cache that ignores the query would answer the new address with this page again.
  if (address.href !== location.href) location.replace(address);
}
