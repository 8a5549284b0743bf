// Which load to try next, in a search for the highest that meets a budget.

export interface Tried {
  load: number
  met: boolean
  /** Where calls came faster than they ended: how many ended a second. */
  served?: number
}

/** The search ends when a load that is met and one that is not are this close. */
const CLOSE = 1.1

/** `undefined` when it is over. With `isWhole`, loads are whole numbers. */
export function chooseLoad([lowest, highest]: readonly [number, number], tried: Tried[], isWhole: boolean) {
  const round = (load: number) => (isWhole ? Math.round(load) : Number(load.toPrecision(3)))
  const missed = tried.filter(({ met }) => !met)
  const ceiling = Math.min(...missed.map(({ load }) => load))
  const floor = Math.max(...tried.filter(({ load }) => load < ceiling).map(({ load }) => load))
  if (floor >= highest || ceiling <= lowest || (floor > 0 && ceiling / floor <= CLOSE)) return undefined

  const [low, high] = [Math.max(floor, lowest), Math.min(ceiling, highest)]
  // An end of the range is tried only when the search has come to it, since the lowest rate takes the longest.
  if (ceiling > highest && high / low <= 2) return highest
  if (floor < lowest && high / low <= 2) return lowest

  // What a saturated server served is its limit, so the answer lies a little below.
  const served = Math.min(...missed.map((step) => step.served ?? Infinity))
  const guesses = [served / CLOSE ** 1.5, served, Math.sqrt(low * high)].map(round)
  return guesses.find((load, i) =>
    i === 2 ? load > low && load < high : load > low * CLOSE ** 0.5 && load * CLOSE ** 0.5 < high,
  )
}
