import { findTypicalRun } from '../result/build/run-result.ts'
import { formatMs } from '../result/format.ts'
import { listParts, type Part, type Subject } from '../result/subject.ts'
import { criticalPath, lengthMs } from '../result/timeline.ts'
import { clip, plain } from '../support/text.ts'

/** A model call, or a period spent in the app's own code. Times are relative to the start of the run. */
export interface WaterfallRow {
  label: string
  style: 'call' | 'failed' | 'app'
  startMs: number
  endMs: number
  /** When a streamed call's first output arrived. */
  firstOutputMs: number | null
}

/** The typical run of an app, as every report draws it. */
export interface Waterfall {
  title: string
  rows: WaterfallRow[]
  /** The number of calls omitted to keep the chart short. */
  leftOut: number
  runMs: number
  firstByteMs: number | null
}

const MOST_CALLS = 16
/** A period in the app's own code is drawn only if it takes at least this fraction of the run. */
const NOTABLE_SHARE = 0.01

function buildWaterfall({ label, result }: Part): Waterfall | [] {
  const run = findTypicalRun(result)
  if (!run?.runMs) return []
  const { timeline, runMs, firstByteMs } = run
  const longest = new Set(timeline.toSorted((a, b) => lengthMs(b) - lengthMs(a)).slice(0, MOST_CALLS))
  const isMixed = result.conditions.server !== 'fake daemon'
  const calls = timeline
    .filter((call) => longest.has(call))
    .map(({ step, error, fake, startMs, endMs, firstOutputMs }): WaterfallRow => {
      const notes = [error && 'failed', fake && isMixed && 'fake'].filter(Boolean).join(', ')
      const name = plain(clip(step, 24))
      const label = notes ? `${name} (${notes})` : name
      return { label, style: error ? 'failed' : 'call', startMs, endMs, firstOutputMs }
    })
  const gapLabel = run.unseen.length > 0 ? '(app, or unseen)' : '(app)'
  const gaps = criticalPath(timeline, runMs)
    .filter((stretch) => stretch.step === null && lengthMs(stretch) >= NOTABLE_SHARE * runMs)
    .slice(0, MOST_CALLS)
    .map(({ startMs, endMs }): WaterfallRow => ({ label: gapLabel, style: 'app', startMs, endMs, firstOutputMs: null }))
  const appTime = run.appMs === null ? '' : `, of which the app's own time is ${formatMs(run.appMs)}`
  return {
    title: `${label ? `${label}: the` : 'The'} typical run (run ${run.run}) took ${formatMs(runMs)}${appTime}`,
    rows: [...calls, ...gaps].sort((a, b) => a.startMs - b.startMs),
    leftOut: timeline.length - calls.length,
    runMs,
    firstByteMs,
  }
}

/** A waterfall for each result that observed an app and has run times. */
export const listWaterfalls = (subject: Subject): Waterfall[] => listParts(subject).flatMap(buildWaterfall)

/** The length of the time axis, which is common to waterfalls that are shown together. */
export const scaleMs = (waterfalls: Waterfall[]): number =>
  Math.max(...waterfalls.flatMap(({ runMs, rows }) => [runMs, ...rows.map(({ endMs }) => endMs)]))

export const WATERFALL_KEY = '▒ waiting for the model · █ its output · ░ the app · ▲ first byte'

/** Draws a row as text, on an axis that is `cells` characters wide. Every call takes at least one character. */
export function drawBar(row: WaterfallRow, wholeMs: number, cells: number): string {
  const { style, startMs, endMs, firstOutputMs } = row
  const cell = (atMs: number) => Math.round((cells * atMs) / wholeMs)
  const from = Math.min(cells - 1, cell(startMs))
  const length = Math.max(1, cell(endMs) - from)
  if (style === 'app') return ' '.repeat(from) + '░'.repeat(length)
  const waiting = firstOutputMs === null ? length : Math.min(length - 1, Math.max(0, cell(firstOutputMs) - from))
  return ' '.repeat(from) + '▒'.repeat(waiting) + '█'.repeat(length - waiting)
}

export const drawMark = (atMs: number, wholeMs: number, cells: number): string =>
  `${' '.repeat(Math.min(cells - 1, Math.round((cells * atMs) / wholeMs)))}▲`
