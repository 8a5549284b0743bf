import type { Comparison } from '../../result/comparison.ts'
import { comparisonNotes, verdictText, wasRaced, whyUnraced } from '../comparison-text.ts'
import { splitConditions } from '../conditions.ts'
import { changesTable, errorLines } from '../tables.ts'
import { listWaterfalls } from '../waterfall.ts'
import { labelled, marked, type Screen, tableLines, wrapText } from './layout.ts'
import { markedRemarks } from './result.ts'
import { waterfallLines } from './waterfall.ts'

export function comparisonBlock(comparison: Comparison, screen: Screen): string[] {
  const { base, head, verdict } = comparison
  if (!wasRaced(comparison)) return wrapText(`${verdict}: ${whyUnraced(comparison)}`, screen.width)
  const { common, own } = splitConditions([base, head])
  const waterfalls = waterfallLines(listWaterfalls(comparison), screen)
  const sides = ['base', 'head'] as const
  return [
    ...sides.flatMap((side, i) => (own[i]?.length ? labelled(side, own[i], screen) : [])),
    ...labelled('both', common.flat(), screen),
    '',
    ...tableLines(changesTable(comparison), screen),
    '',
    ...(waterfalls.length > 0 ? [...waterfalls, ''] : []),
    ...labelled('verdict', verdictText(comparison), screen),
    ...comparisonNotes(comparison).flatMap(({ label, text }) => labelled(label, text, screen)),
    ...sides.flatMap((side) =>
      errorLines(comparison[side]).flatMap((line) => marked('fail', `${side}: ${line}`, screen)),
    ),
    ...markedRemarks(comparison, screen),
  ]
}
