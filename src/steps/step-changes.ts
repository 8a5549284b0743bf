// Lists how the requests of one step have changed.

import { isSameModel } from '../protocol/model-name.ts'
import { formatBytes, formatChange, formatShare, formatShort } from '../result/format.ts'
import type { Extent, StepShape } from '../result/shape.ts'
import { sum } from '../stats/summary.ts'

export interface Change {
  text: string
  /** The change makes a run slower or more expensive. */
  worse: boolean
}

const SIZES = ['systemBytes', 'toolBytes', 'messageBytes'] as const
const SIZE_LABELS = { systemBytes: 'system prompt', toolBytes: 'tools', messageBytes: 'messages' }

/** A smaller loss of prefix is ignored, because answers that a prompt quotes can begin alike by chance. */
const MIN_LOST_BYTES = 32

/** Compares the current median with the earlier range. A higher value is worse. */
export function compareExtents(
  label: string,
  was: Extent,
  now: Extent,
  tolerance = 0,
  format: (value: number) => string = formatShort,
): Change[] {
  const worse = now.median > was.max * (1 + tolerance)
  if (!worse && now.median >= was.min * (1 - tolerance)) return []
  const edge = worse ? was.max : was.min
  const bound = was.min === was.max ? '' : worse ? 'at most ' : 'at least '
  const change = format === formatBytes && edge > 0 ? ` (${formatChange(now.median / edge - 1)})` : ''
  return [{ text: `${label} ${bound}${format(edge)} → ${format(now.median)}${change}`, worse }]
}

function compareCaps({ maxTokens: was }: StepShape, { maxTokens: now }: StepShape): Change[] {
  if (was && now) return compareExtents('token cap', was, now)
  return was || now ? [{ text: `token cap ${was?.max ?? 'none'} → ${now?.max ?? 'none'}`, worse: !now }] : []
}

export const totalBytes = (step: StepShape, end: keyof Extent): number => sum(SIZES.map((size) => step[size][end]))

function findVariation({ systemBytes, toolBytes }: StepShape, prefixBytes: number): string {
  if (prefixBytes < systemBytes.max) return `the system prompt now varies at byte ${prefixBytes}`
  const intoTools = prefixBytes - systemBytes.max
  if (intoTools < toolBytes.max) return `the tools now vary at byte ${intoTools}`
  return `the messages now vary at byte ${intoTools - toolBytes.max}`
}

/** A prefix that only grew or shrank along with the whole prompt does not count as changed. */
function comparePrefixes(was: StepShape, now: StepShape, tolerance: number): Change[] {
  const [before, after] = [was.prefixBytes, now.prefixBytes]
  if (before === null) return []
  if (after === null)
    return [{ text: 'was called once, so the prefix that a cache can reuse was not judged', worse: false }]
  const grownBytes = totalBytes(now, 'min') - totalBytes(was, 'min')
  const lostBytes = before - after + Math.min(0, grownBytes)
  const wonBytes = after - before - Math.max(0, grownBytes)
  const leastBytes = Math.max(tolerance * before, MIN_LOST_BYTES)
  const share = (step: StepShape) => formatShare(Math.min(1, (step.prefixBytes ?? 0) / totalBytes(step, 'max')), -1)
  const moved = (how: string) => `the prefix that a cache can reuse ${how} from ${share(was)} to ${share(now)}`
  if (lostBytes > leastBytes) return [{ text: `${moved('fell')}: ${findVariation(now, after)}`, worse: true }]
  return wonBytes > leastBytes ? [{ text: moved('rose'), worse: false }] : []
}

function compareModels(was: StepShape, now: StepShape): Change[] {
  const names = ({ models }: StepShape) => models.join(' + ') || 'none'
  const isKnown = (model: string) => was.models.some((old) => isSameModel(old, model))
  const isOther = now.models.length > 0 ? !now.models.every(isKnown) : was.models.length > 0
  return isOther ? [{ text: `model ${names(was)} → ${names(now)}`, worse: true }] : []
}

function compareAtOnce(was: StepShape, now: StepShape): Change[] {
  const isSpreadOut = now.atOnce.max < Math.min(was.atOnce.min, now.calls.median)
  return isSpreadOut
    ? [{ text: `its calls start ${now.atOnce.max} at a time, and not ${was.atOnce.min}`, worse: true }]
    : []
}

export const compareSteps = (was: StepShape, now: StepShape, tolerance: number): Change[] => [
  ...compareModels(was, now),
  ...compareExtents('calls in a run', was.calls, now.calls),
  ...compareAtOnce(was, now),
  ...(was.streamed === now.streamed
    ? []
    : [{ text: now.streamed ? 'is now streamed' : 'is no longer streamed', worse: was.streamed }]),
  ...compareCaps(was, now),
  ...SIZES.flatMap((size) => compareExtents(SIZE_LABELS[size], was[size], now[size], tolerance, formatBytes)),
  ...comparePrefixes(was, now, tolerance),
]
