// Chooses the next load to try, in a search for the highest load that meets a budget.

export interface TriedLoad {
  load: number
  met: boolean
  /** If the server was saturated: the calls that it completed per second. */
  served?: number
}

/** The search ends when the lowest failing load is within this ratio of the highest passing one. */
const RESOLUTION = 1.1

/** Returns `undefined` when the search is over. With `isWhole`, loads are integers. */
export function chooseLoad([lowest, highest]: readonly [number, number], tried: TriedLoad[], isWhole: boolean) {
  const round = (load: number) => (isWhole ? Math.round(load) : Number(load.toPrecision(3)))
  const missed = tried.filter(({ met }) => !met)
  const ceiling = Math.min(...missed.map(({ load }) => load))
  const floor = Math.max(...tried.filter(({ load }) => load < ceiling).map(({ load }) => load))
  if (floor >= highest || ceiling <= lowest || (floor > 0 && ceiling / floor <= RESOLUTION)) return undefined

  const [low, high] = [Math.max(floor, lowest), Math.min(ceiling, highest)]
  // Try an end of the range only when the search gets near it, since the lowest rate takes the longest.
  if (ceiling > highest && high / low <= 2) return highest
  if (floor < lowest && high / low <= 2) return lowest

  // A saturated server's completion rate is its limit, so the answer is a little below that.
  const served = Math.min(...missed.map((step) => step.served ?? Infinity))
  const guesses = [served / RESOLUTION ** 1.5, served, Math.sqrt(low * high)].map(round)
  return guesses.find((load, i) =>
    i === 2 ? load > low && load < high : load > low * RESOLUTION ** 0.5 && load * RESOLUTION ** 0.5 < high,
  )
}
