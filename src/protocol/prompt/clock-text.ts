// Detects the current time in a prompt by its format. Comparing runs would miss it, since quick runs share a minute.

const CLOCK = /(?<![\d:])(\d\d?):(\d\d)(?::(\d\d))?|(?<!\d)(\d{13}|\d{10})(?!\d)/g

/** The longest time between writing a timestamp into a prompt and sending the call. */
const MAX_AGE_S = 120
/** Allows for a timestamp that was written a moment before its call was sent. */
const CLOCK_SLACK_S = 2
const HALF_DAY_S = 12 * 3600
/** A time counts as dated if the current year is within this many characters of it. */
const DATE_LENGTH = 40

/** The index at which `text` first shows the current time, as a Unix timestamp or as a UTC or local clock time. */
export function findClockText(text: string, now: Date): number | undefined {
  const nowS = now.getTime() / 1000
  const zones = [nowS, nowS - 60 * now.getTimezoneOffset()]
  const years = [now.getUTCFullYear(), now.getFullYear()].map(String)
  for (const { 1: hours, 2: minutes, 3: seconds, 4: epoch, index } of text.matchAll(CLOCK)) {
    if (epoch && Math.abs(nowS - Number(epoch.slice(0, 10))) < MAX_AGE_S) return index
    const shownS = 3600 * Number(hours) + 60 * Number(minutes) + Number(seconds ?? 0)
    const ageS = Math.min(...zones.map((atS) => (atS - shownS) % HALF_DAY_S))
    const around = text.slice(Math.max(0, index - DATE_LENGTH), index + DATE_LENGTH)
    // Opening hours also read "9:30", so without a date a time must be right to the second.
    const isDated = years.some((year) => around.includes(year))
    if (isDated ? ageS < MAX_AGE_S : seconds && ageS < 3) return index
  }
  return undefined
}

/** A clock time or a Unix timestamp, with any fraction of a second. */
const TIMESTAMP = /((?<![\d:])\d\d?:\d\d(?::\d\d)?(?:\.\d+)?|(?<!\d)(?:\d{13}|\d{10})(?:\.\d+)?(?!\d))/

function readSeconds(timestamp: string): number {
  if (!timestamp.includes(':')) return Number(timestamp.slice(0, 10))
  const [hours = 0, minutes = 0, seconds = 0] = timestamp.split(':').map(Number)
  return 3600 * hours + 60 * minutes + seconds
}

/**
 * Whether two texts are equal, apart from timestamps that moved on by no more than `elapsedMs`. A time that moved
 * further is data, such as the hour of another appointment.
 */
export function isSameButForClock(before: string, after: string, elapsedMs: number): boolean {
  if (before === after) return true
  const [earlier, later] = [before.split(TIMESTAMP), after.split(TIMESTAMP)]
  const isSamePart = (part: string, i: number) => {
    const other = later[i] ?? ''
    // `split` puts the timestamps at the odd indexes.
    if (part === other || i % 2 === 0) return part === other
    const changeS = readSeconds(other) - readSeconds(part)
    const movedS = changeS < 0 && part.includes(':') ? (changeS + 2 * HALF_DAY_S) % HALF_DAY_S : changeS
    const resolutionS = /^\d+:\d\d$/.test(part) ? 60 : 1
    return movedS >= 0 && movedS <= elapsedMs / 1000 + resolutionS + CLOCK_SLACK_S
  }
  return earlier.length === later.length && earlier.every(isSamePart)
}
