import type { Comparison } from '../../result/comparison.ts'
import { comparisonNotes, snapshotText, verdictText, wasRaced } from '../comparison-text.ts'
import { splitConditions } from '../conditions.ts'
import { changesTable, errorLines } from '../tables.ts'
import { labelled, marked, type Screen, tableLines, wrapText } from './layout.ts'
import { warningLines } from './result.ts'

export function comparisonBlock(comparison: Comparison, screen: Screen): string[] {
  const { base, head, snapshot, warnings } = comparison
  if (snapshot && !wasRaced(comparison)) return wrapText(`unchanged: ${snapshotText(snapshot)}`, screen.width)
  const { common, own } = splitConditions([base, head])
  const sides = ['base', 'head'] as const
  return [
    ...sides.flatMap((side, i) => (own[i]?.length ? labelled(side, own[i], screen) : [])),
    ...labelled('both', common.flat(), screen),
    '',
    ...tableLines(changesTable(comparison), screen),
    '',
    ...labelled('verdict', verdictText(comparison), screen),
    ...comparisonNotes(comparison).flatMap(({ label, text }) => labelled(label, text, screen)),
    ...sides.flatMap((side) =>
      errorLines(comparison[side]).flatMap((line) => marked('fail', `${side}: ${line}`, screen)),
    ),
    ...warningLines(warnings, screen),
  ]
}
