import { type Comparison, describeRevision, type MetricChange } from '../result/comparison.ts'
import { formatBare, formatChange, formatShare, NOT_MEASURED } from '../result/format.ts'
import { type ComparedMetric, METRICS } from '../result/metrics.ts'
import { count, plain } from '../support/text.ts'
import { failsGate } from '../verdict/decide.ts'

export const intervalText = ({ interval }: MetricChange): string =>
  interval ? interval.map(formatChange).join(' to ') : NOT_MEASURED

export function changeText(metric: ComparedMetric, change: MetricChange): string {
  const { verdict, base, head, pairs, stalls, tolerance, pairsNeeded } = change
  const { label } = METRICS[metric]
  const numbers = `${formatBare(metric, base)} → ${formatBare(metric, head)}, ${formatChange(change.change)} (${intervalText(change)}; tolerance ${formatShare(tolerance, -1)})`
  if (stalls.significant && stalls.head < pairs / 2) {
    return `${label} regressed by stalling: the head was 3 times worse, or timed out, in ${stalls.head} of ${count(pairs, 'pair')}, the base in ${stalls.base}. Typical call: ${numbers}`
  }
  if (verdict !== 'inconclusive') return `${label} ${verdict === 'unchanged' ? 'is unchanged' : verdict}: ${numbers}`
  if (failsGate(metric, change)) return `${label} is surely worse, and probably beyond the tolerance: ${numbers}`
  return `${label} is inconclusive: ${numbers}${pairsNeeded ? `; about ${count(pairsNeeded, 'pair')} would decide` : ''}`
}

function snapshotText({ path, state }: NonNullable<Comparison['snapshot']>): string {
  const file = plain(path)
  if (state === 'raced') return `the base is the request in ${file}`
  return state === 'identical'
    ? `the request is the one in ${file}, so no call was made`
    : `request snapshot ${state}: commit ${file}; no call was made`
}

/** What differs between the sides, and what explains the change. */
export function comparisonNotes({
  differences,
  explanation,
  snapshot,
  revision,
}: Comparison): { label: string; text: string }[] {
  return [
    ...(revision ? [{ label: 'race', text: `the working tree against ${describeRevision(revision)}` }] : []),
    {
      label: 'differs',
      text:
        plain(differences.join(differences.some((one) => one.includes(': ')) ? '; ' : ', ')) ||
        (revision ? 'nothing in the calls' : 'nothing'),
    },
    ...(snapshot ? [{ label: 'snapshot', text: snapshotText(snapshot) }] : []),
    ...(explanation ? [{ label: 'cause', text: plain(explanation) }] : []),
  ]
}

export const verdictText = ({ verdict, pairs }: Comparison): string =>
  `${verdict} after ${count(pairs, 'pair')} in random order`

/** Why a comparison has no numbers: its snapshot matched or was only written, or its race had no base. */
export function whyUnraced({ snapshot, notices }: Comparison): string | undefined {
  if (snapshot && snapshot.state !== 'raced') return snapshotText(snapshot)
  const notice = notices.find(({ code }) => code === 'not-raced')
  return notice && plain(notice.message)
}

export const wasRaced = (comparison: Comparison): boolean => whyUnraced(comparison) === undefined
