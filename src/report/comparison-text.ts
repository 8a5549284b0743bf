import {
  type Comparison,
  describeRevision,
  isUnpaired,
  listChanges,
  type MetricChange,
  type SlowTail,
  sideNames,
} from '../result/comparison.ts'
import { formatBare, formatChange, formatShare, listed, NOT_MEASURED } from '../result/format.ts'
import { type ComparedMetric, METRICS } from '../result/metrics/metrics.ts'
import { count, plain } from '../support/text.ts'
import { failsGate } from '../verdict/comparisons/decide.ts'

export const intervalText = ({ interval }: MetricChange): string =>
  interval ? interval.map(formatChange).join(' to ') : NOT_MEASURED

function tailText(metric: ComparedMetric, { base, head, values }: SlowTail, pairs: number): string {
  const typical = values.map((value) => formatBare(metric, value)).join(' → ')
  return `the head was much worse in ${head} of ${count(pairs, 'pair')} (typically ${typical}), the base in ${base}`
}

const stallText = ({ stalls, pairs }: MetricChange): string =>
  `the head was 3 times worse, or timed out, in ${stalls.head} of ${count(pairs, 'pair')}, the base in ${stalls.base}`

/** True when fewer than half of the pairs stalled. If more did, the median already shows the slowdown. */
const stallsNowAndThen = ({ stalls, pairs }: MetricChange) => stalls.significant && stalls.head < pairs / 2

/** Explains a verdict that comes from a few slow calls, which the interval around the median does not show. */
function describeRare(metric: ComparedMetric, change: MetricChange): string | undefined {
  const { label, nature } = METRICS[metric]
  const { tail, pairs } = change
  if (stallsNowAndThen(change)) return `${label} regressed by stalling: ${stallText(change)}`
  if (!tail) return undefined
  const kind = nature === 'speed' ? 'a slower tail' : 'a worse tail'
  const finding = tail.significant ? `regressed, with ${kind}` : `is inconclusive, and may have ${kind}`
  return `${label} ${finding}: ${tailText(metric, tail, pairs)}`
}

/** Whether a reader who divided the two medians would get another change. That happens when the machine drifts. */
export const disagreesWithMedians = ({ base, head, change }: MetricChange): boolean =>
  !!base && !!head && change !== null && Math.abs(head / base / (1 + change) - 1) > 0.01

export function changeText(metric: ComparedMetric, change: MetricChange): string {
  const { verdict, base, head, tolerance, pairsNeeded } = change
  const { label } = METRICS[metric]
  const [medians, paired] = disagreesWithMedians(change) ? ['medians ', ' in the typical pair'] : ['', '']
  const numbers = `${medians}${formatBare(metric, base)} → ${formatBare(metric, head)}, ${formatChange(change.change)}${paired} (${intervalText(change)}; tolerance ${formatShare(tolerance, -1)})`
  const needed = pairsNeeded ? `; about ${count(pairsNeeded, 'pair')} would decide` : ''
  if (verdict === 'inconclusive' && failsGate(metric, change))
    return `${label} is surely worse, and probably beyond the tolerance: ${numbers}`
  const rare = describeRare(metric, change)
  if (rare) return `${rare}. Typical call: ${numbers}${needed}`
  if (verdict !== 'inconclusive') return `${label} ${verdict === 'unchanged' ? 'is unchanged' : verdict}: ${numbers}`
  return `${label} is inconclusive: ${numbers}${needed}`
}

function snapshotText({ path, state }: NonNullable<Comparison['snapshot']>): string {
  const file = plain(path)
  if (state === 'raced') return `the base is the request in ${file}`
  return state === 'identical'
    ? `the request is the one in ${file}, so no call was made`
    : `request snapshot ${state}: commit ${file}; no call was made`
}

const NO_KNOWN_DIFFERENCE = 'nothing in the options, or in what the server reports about itself'

/** What differs between the sides, and what explains the change. */
export function comparisonNotes(comparison: Comparison): { label: string; text: string }[] {
  const { differences, explanation, snapshot, revision } = comparison
  const found = plain(differences.join(differences.some((one) => one.includes(': ')) ? '; ' : ', '))
  return [
    ...(revision ? [{ label: 'race', text: `the working tree against ${describeRevision(revision)}` }] : []),
    { label: 'differs', text: found || (revision ? 'nothing in the calls' : NO_KNOWN_DIFFERENCE) },
    ...(snapshot ? [{ label: 'snapshot', text: snapshotText(snapshot) }] : []),
    ...(explanation ? [{ label: 'cause', text: plain(explanation) }] : []),
  ]
}

/** The sides' own names, or else the servers, models or quantizations that tell them apart. */
function nameAlternatives(comparison: Comparison): string[] | undefined {
  const names = sideNames(comparison)
  if (names.join() !== 'base,head') return names
  return (['server', 'model', 'quantization'] as const)
    .map((key) => [comparison.base, comparison.head].map(({ conditions }) => plain(conditions[key] ?? '')))
    .find(([base, head]) => base && head && base !== head)
}

/** Says in words which side is faster, if the sides are alternatives that have names. */
export function describeFaster(comparison: Comparison): string | undefined {
  const [base, head] = nameAlternatives(comparison) ?? []
  const speeds = listChanges(comparison).filter(
    ([metric, { interval }]) => METRICS[metric].nature === 'speed' && interval,
  )
  const isSound = [comparison.base, comparison.head].every(
    ({ errorRate, conditions }) => !conditions.partial && (errorRate ?? 0) <= conditions.maxErrorRate,
  )
  if (!head || speeds.length === 0 || !isSound) return undefined
  const show = ([metric, change]: (typeof speeds)[number]) =>
    `${METRICS[metric].label} (${describeRare(metric, change) ? 'its slowest calls' : formatChange(change.change)})`
  const faster = listed(speeds.filter(([, { verdict }]) => verdict === 'improved').map(show))
  const slower = listed(speeds.filter(([metric, change]) => failsGate(metric, change)).map(show))
  if (faster) return `${head} is faster than ${base} in ${faster}${slower && `, but slower in ${slower}`}`
  return slower ? `${head} is slower than ${base} in ${slower}` : `neither ${base} nor ${head} is shown to be faster`
}

/** The overall verdict. It says when the verdict comes from the slowest calls, since the table shows only medians. */
export function verdictText(comparison: Comparison): string {
  const { verdict, pairs } = comparison
  const text = isUnpaired(comparison)
    ? `${verdict}, UNPAIRED, on ${count(pairs, 'run')} of each`
    : `${verdict} after ${count(pairs, 'pair')} in random order`
  const labels = listChanges(comparison)
    .filter(([metric, change]) => change.verdict === verdict && describeRare(metric, change))
    .map(([metric]) => METRICS[metric].label)
  if (labels.length === 0) return text
  const doubt = verdict === 'regressed' ? '' : ', which may be chance'
  return `${text}: in the tail, some of the head's calls are much worse (${labels.join(', ')})${doubt}`
}

/** Why nothing was measured: the request snapshot matched or was just written, or the base revision could not run. */
export function whyUnraced({ snapshot, notices }: Comparison): string | undefined {
  if (snapshot && snapshot.state !== 'raced') return snapshotText(snapshot)
  const notice = notices.find(({ code }) => code === 'not-raced')
  return notice && plain(notice.message)
}

export const wasRaced = (comparison: Comparison): boolean => whyUnraced(comparison) === undefined
