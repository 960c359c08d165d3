// The grower's page, as the server writes it.

import { get } from "./api.js";
import { button, h, html } from "./dom.js";

export async function trendsPage() {
  const { front_page } = await get("/trends");
  return [
    h("header.title", h("h1", "Aphids: what to do"), front_page && button("", () => print(), "Print")),
    front_page ? h(".card", html(front_page)) : h("p.empty", "Count some photos with a place and a kind, and the advice appears here."),
  ];
}
