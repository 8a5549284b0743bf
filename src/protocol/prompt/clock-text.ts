// A few quick runs can all fall within one minute or second. So a time of day is known by its look, and not by changing.

const CLOCK = /(?<![\d:])(\d\d?):(\d\d)(?::(\d\d))?|(?<!\d)(\d{13}|\d{10})(?!\d)/g

/** How long before its call the text may have been written. */
const AGE_S = 120
const HALF_DAY_S = 12 * 3600
/** How far from its time a date's year may stand. */
const DATE_LENGTH = 40

/** Where `text` first tells the present time: as seconds or milliseconds since 1970, or on a clock, in UTC or local time. */
export function findClockText(text: string, now: Date): number | undefined {
  const nowS = now.getTime() / 1000
  const zones = [nowS, nowS - 60 * now.getTimezoneOffset()]
  const years = [now.getUTCFullYear(), now.getFullYear()].map(String)
  for (const { 1: hours, 2: minutes, 3: seconds, 4: epoch, index } of text.matchAll(CLOCK)) {
    if (epoch && Math.abs(nowS - Number(epoch.slice(0, 10))) < AGE_S) return index
    const shownS = 3600 * Number(hours) + 60 * Number(minutes) + Number(seconds ?? 0)
    const ageS = Math.min(...zones.map((atS) => (atS - shownS) % HALF_DAY_S))
    const around = text.slice(Math.max(0, index - DATE_LENGTH), index + DATE_LENGTH)
    // Opening hours also read "9:30", so without a date a time must be right to the second.
    const isDated = years.some((year) => around.includes(year))
    if (isDated ? ageS < AGE_S : seconds && ageS < 3) return index
  }
  return undefined
}
