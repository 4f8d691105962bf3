// The operator's key, which lasts as long as the tab.

const ITEM = "rankshard-key";
let onRefusal = () => {};

export const session = {
  get key() {
    return sessionStorage.getItem(ITEM);
  },
  begin: (key) => sessionStorage.setItem(ITEM, key),
  end: () => sessionStorage.removeItem(ITEM),
  whenRefused: (listener) => (onRefusal = listener),
  reportRefusal: (error) => onRefusal(error),
};
