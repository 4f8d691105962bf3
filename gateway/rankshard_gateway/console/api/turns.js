// Runs only so many tasks at once. The others wait in order.
export function takingTurns(most) {
  const waiting = [];
  let free = most;
  return async (task) => {
    if (free) free -= 1;
    else await new Promise((resolve) => waiting.push(resolve));
    try {
      return await task();
    } finally {
      if (waiting.length) waiting.shift()();
      else free += 1;
    }
  };
}
