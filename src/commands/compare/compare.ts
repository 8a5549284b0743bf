import { Session } from '../../engine/session.ts'
import { resolveSource } from '../../engine/source.ts'
import type { Comparison } from '../../result/comparison.ts'
import { isRevision } from '../../revision/options.ts'
import { StepBook } from '../../steps/step-book.ts'
import { onlyOptions } from '../../support/validate.ts'
import { readBaseRole, refuseMissingImports } from '../../test-scope/base-role.ts'
import { type CompareOptions, type CompareSettings, checkCompareOptions } from './options.ts'
import { sideLane, takePairs, withoutPairs } from './pairs.ts'
import { planSides } from './sides.ts'

/**
 * Runs two variants in pairs, in random order, until it can tell whether the head is worse than the base. Both runs
 * of a pair see the same machine load, so the verdict is reliable on a noisy machine.
 *
 * @example
 * const comparison = await compare({ prompt: 'Hi', base: { model: 'qwen2.5:3b' }, head: { model: 'qwen2.5:7b' } })
 * expect(comparison).toHaveNoRegression()
 */
export const compare = <Input = undefined, Chunk = Buffer>(
  ...args: [options: CompareOptions<Input, Chunk>]
): Promise<Comparison> => runComparison(args as [CompareOptions], true)

async function compareSides(session: Session, settings: CompareSettings, stopEarly: boolean): Promise<Comparison> {
  const sides = planSides(settings, session.scope)
  // The request matches its snapshot, or the snapshot was just written, so there is nothing to measure.
  if (sides.snapshot && sides.snapshot.state !== 'raced') return withoutPairs(settings, sides.head, sides, 'unchanged')
  const book = new StepBook()
  const base = await sideLane(session, sides.base, book, settings.maxPairs)
  const head = await sideLane(session, sides.head, book, settings.maxPairs)
  return takePairs(session, settings, { ...sides, base, head, stopEarly })
}

/** With `stopEarly` false, runs as many pairs as the limits allow. The `calibrate` command measures noise that way. */
export function runComparison(args: [CompareOptions], stopEarly: boolean): Promise<Comparison> {
  const check = (): CompareSettings => {
    const options = onlyOptions('compare()', args)
    const role = readBaseRole()
    if (role && isRevision(options?.base)) refuseMissingImports({ ...options }, role)
    const settings = checkCompareOptions(options)
    // A revision comparison is never recorded or replayed.
    return isRevision(settings.base) ? { ...settings, source: 'live' } : settings
  }
  return Session.start('compare', check, async (session, settings) => {
    const { base } = settings
    if (!isRevision(base)) return compareSides(session, settings, stopEarly)
    // Loaded on demand, because most test files never compare revisions.
    const { race } = await import('./race.ts')
    return race(session, settings, base, resolveSource(args[0].source) === 'replay')
  })
}
