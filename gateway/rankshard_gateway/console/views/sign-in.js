import { access, signIn } from "../state/access.js";
import { html } from "./dom.js";
import { brand } from "./frame.js";
import { notice, onSubmit, quiet } from "./parts.js";

const { button, code, form, h1, input, label, main } = html;

export const signInPage = () =>
  main(
    { id: "sign-in" },
    brand(),
    form(
      { class: "card", onsubmit: onSubmit((typed) => signIn(typed.get("key"))) },
      h1("Sign in"),
      label(
        "Admin key",
        input({ name: "key", type: "password", autocomplete: "off", required: "" }),
      ),
      quiet(
        [
          "Under ",
          code("rankshard up"),
          ", it is ",
          code("RANKSHARD_KEY"),
          " in ",
          code("client.env"),
        ],
        ". It is kept until this tab closes.",
      ),
      access.problem && notice("bad", access.problem),
      button({ class: "primary" }, access.isChecking ? "Signing in…" : "Sign in"),
    ),
  );
