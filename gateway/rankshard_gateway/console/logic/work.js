// Builds and jobs, which the status gives in words: "closing season cup: stored 3 of about 9 chunks".

const FRACTION = /(\d[\d,]*) of (?:about )?(\d[\d,]*)/;
const SEASON = /\bseason (\S+)/;

function readLine(line) {
  const [, name, step] = line.match(/^(.*?): (.*)$/s) ?? [, line, ""];
  const [done, total] =
    step
      .match(FRACTION)
      ?.slice(1)
      .map((n) => Number(n.replaceAll(",", ""))) ?? [];
  return { name, step, done, total, season: name.match(SEASON)?.[1] };
}

export const workIn = (status) => (status ? [...status.jobs, ...status.builds].map(readLine) : []);
