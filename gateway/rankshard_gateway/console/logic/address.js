// The address says what is shown, so that it can be shared and Back works.

export const currentPlace = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (place) =>
  `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;

export function goTo(place) {
  location.hash = linkTo(place);
}
