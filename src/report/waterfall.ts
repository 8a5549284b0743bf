import { findTypicalRun } from '../result/build/run-result.ts'
import { formatMs } from '../result/format.ts'
import { listParts, type Part, type Subject } from '../result/subject.ts'
import { criticalPath, lengthMs } from '../result/timeline.ts'
import { clip, plain } from '../support/text.ts'

/** A model call, or a stretch of the app's own time. Its times count from the run's start. */
export interface WaterfallRow {
  label: string
  style: 'call' | 'failed' | 'app'
  startMs: number
  endMs: number
  /** Where a streamed call's wait turns into output. */
  firstOutputMs: number | null
}

/** The typical run of an app, as every report draws it. */
export interface Waterfall {
  title: string
  rows: WaterfallRow[]
  /** The calls that there was no room for. */
  leftOut: number
  runMs: number
  firstByteMs: number | null
}

const MOST_CALLS = 16
/** The app's own time is drawn where a stretch of it is this share of the run. */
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
      return {
        label: notes ? `${name} (${notes})` : name,
        style: error ? 'failed' : 'call',
        startMs,
        endMs,
        firstOutputMs,
      }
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

/** One for each result that is an app's and has true times. */
export const listWaterfalls = (subject: Subject): Waterfall[] => listParts(subject).flatMap(buildWaterfall)

/** Waterfalls that stand together share a scale, which reaches to the end of the last call. */
export const scaleMs = (waterfalls: Waterfall[]): number =>
  Math.max(...waterfalls.flatMap(({ runMs, rows }) => [runMs, ...rows.map(({ endMs }) => endMs)]))

export const WATERFALL_KEY = '▒ waiting for the model · █ its output · ░ the app · ▲ first byte'

/** A row as `cells` characters. Even the shortest call gets one. */
export function drawBar(
  { style, startMs, endMs, firstOutputMs }: WaterfallRow,
  wholeMs: number,
  cells: number,
): string {
  const cell = (atMs: number) => Math.round((cells * atMs) / wholeMs)
  const from = Math.min(cells - 1, cell(startMs))
  const length = Math.max(1, cell(endMs) - from)
  if (style === 'app') return ' '.repeat(from) + '░'.repeat(length)
  const waiting = firstOutputMs === null ? length : Math.min(length - 1, Math.max(0, cell(firstOutputMs) - from))
  return ' '.repeat(from) + '▒'.repeat(waiting) + '█'.repeat(length - waiting)
}

export const drawMark = (atMs: number, wholeMs: number, cells: number): string =>
  `${' '.repeat(Math.min(cells - 1, Math.round((cells * atMs) / wholeMs)))}▲`
