// The choice of the whole board, a region, a group or a league.

import { goTo } from "../logic/address.js";
import { visible } from "../logic/ids.js";
import { groupingsOf } from "../logic/rules.js";
import { kept, redraw } from "../state/drawing.js";
import { html } from "./dom.js";
import { EXACT, onSubmit } from "./parts.js";

const { button, form, input, optgroup, option, select } = html;

// "country:jp" is ["country", "jp"]. A value may have colons of its own.
export const splitGroup = (group) => group.match(/^([^:]*):?(.*)$/s).slice(1);

export function placeOfGroup(place, group) {
  const [grouping, value] = splitGroup(group);
  return {
    ...place,
    region: grouping === "region" && value,
    group: grouping !== "region" && group,
  };
}

// Groups are listed nowhere, so a value is typed. A player's own groups are links.
export function viewPicker(season, place) {
  const groupings = groupingsOf(season);
  if (!groupings.length) return null;
  const [grouping, value] = splitGroup(place.group ?? "");
  const shown = place.region ? `region:${place.region}` : grouping;
  const picked = kept(["picked view", place.season, shown], () => ({ choice: shown }));
  const isTyped = (choice) => groupings.includes(choice);
  const choice = (text, name) =>
    option({ value: name, selected: name === picked.choice && "" }, text);
  const onchange = ({ target }) => {
    picked.choice = target.value;
    if (!isTyped(target.value)) goTo(placeOfGroup(place, target.value));
    redraw();
  };
  const show = (typed) => goTo(placeOfGroup(place, `${picked.choice}:${typed.get("value")}`));
  return form(
    { id: "view", class: "row search", onsubmit: onSubmit(show) },
    select(
      { "aria-label": "View", value: picked.choice, onchange },
      choice("Whole board", ""),
      groupings
        .filter((name) => name !== "region")
        .map((name) => choice(`By ${visible(name)}`, name)),
      season.regions.length > 0 &&
        optgroup(
          { label: "Regions" },
          season.regions.map((name) => choice(visible(name), `region:${name}`)),
        ),
    ),
    isTyped(picked.choice) && [
      input({
        ...EXACT,
        name: "value",
        value: picked.choice === grouping ? value : "",
        required: "",
        placeholder:
          picked.choice === "league" ? "Such as main/1" : `Which ${visible(picked.choice)}?`,
        "aria-label": "Group",
      }),
      button("Show"),
    ],
  );
}
