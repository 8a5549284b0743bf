// Detects the current time in a prompt by its format. Comparing runs would miss it, since quick runs share a minute.

const CLOCK = /(?<![\d:])(\d\d?):(\d\d)(?::(\d\d))?|(?<!\d)(\d{13}|\d{10})(?!\d)/g

/** The longest time between writing a timestamp into a prompt and sending the call. */
const MAX_AGE_S = 120
/** Allows for a timestamp that was written a moment before its call was sent. */
const CLOCK_SLACK_S = 2
const HALF_DAY_S = 12 * 3600
/** Every time zone differs from UTC by a multiple of this. */
const ZONE_STEP_S = 900
/** A time counts as dated if today's date is within this many characters of it. */
const DATE_LENGTH = 40

/** Whether a text has the year, and the day beside the month's number or a word. It may be today in any time zone. */
const showsToday = (text: string, nowS: number) =>
  [-1, 0, 1].some((halfDays) => {
    const [year = '', month, day] = new Date(1000 * (nowS + halfDays * HALF_DAY_S)).toISOString().split(/[-T]0?/)
    const date = `(0?${month}\\D{1,2}|\\p{L}{3}\\.? |${year}0?${month})0?${day}|0?${day}(\\D{1,2}0?${month}|\\D{1,3}\\p{L}{3})`
    return text.includes(year) && new RegExp(`(?<!\\d)(${date})(?!\\d)`, 'u').test(text)
  })

/** The index at which `text` first shows the current time, as a Unix timestamp or as a clock time. */
export function findClockText(text: string, now: Date): number | undefined {
  const nowS = now.getTime() / 1000
  const zones = [nowS, nowS - 60 * now.getTimezoneOffset()]
  for (const { 1: hours, 2: minutes, 3: seconds = '', 4: epoch, index } of text.matchAll(CLOCK)) {
    if (epoch && Math.abs(nowS - Number(epoch.slice(0, 10))) < MAX_AGE_S) return index
    const shownS = 3600 * Number(hours) + 60 * Number(minutes) + Number(seconds)
    const ageS = Math.min(...zones.map((atS) => (atS - shownS) % HALF_DAY_S))
    // Opening hours also read "9:30", so without a date a time must be right to the second.
    if (seconds && ageS < 3) return index
    // Any appointment is the current time in some zone, so only a time with seconds may be of another one.
    const isRecent = (Number(seconds) > 0 ? (nowS - shownS) % ZONE_STEP_S : ageS) < MAX_AGE_S
    const around = () => text.slice(Math.max(0, index - DATE_LENGTH), index + DATE_LENGTH).replace(CLOCK, '')
    if (isRecent && showsToday(around(), nowS)) return index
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
