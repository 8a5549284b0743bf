import * as v from 'valibot'
import type { CallShape } from '../result/shape.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { keepNames, listShapeChanges } from '../steps/shape-changes.ts'
import type { StepChange } from '../steps/step-order.ts'
import { type CallSnapshotKey, readCallSnapshots, writeCallSnapshot } from '../store/call-snapshot.ts'
import type { Fraction } from '../support/quantities.ts'
import { count, plain, quote } from '../support/text.ts'
import { strict, text, validate } from '../support/validate.ts'
import { type Finding, unusable } from '../verdict/budgets/finding.ts'
import { shapeShortfall } from '../verdict/budgets/shortfall.ts'
import { DEFAULT_TOLERANCE, tolerance } from '../verdict/comparisons/rule.ts'
import type { MatcherContext } from './define.ts'
import { ACCEPT, defineStored, locateEntry, readUpdateMode } from './stored.ts'

/** Options of `toMatchCallSnapshot`. */
export interface CallSnapshotOptions {
  /** The path of the call snapshot file. @default `__calls__/<test file>.json`, beside the test */
  file?: string
  /** The name of the entry in the call snapshot file. @default the test's name */
  name?: string
  /** How much a prompt may grow. @default '5%' */
  tolerance?: Fraction
}

const NAME = 'toMatchCallSnapshot'

/** Further changes are only counted: the file's diff shows a rewrite better than a long message does. */
const MAX_LISTED_CHANGES = 20

const SERVERS = { real: 'a real server', fake: 'a fake server' }

const schema = strict({
  ...v.partial(v.object({ file: text, name: text })).entries,
  tolerance: v.optional(tolerance, DEFAULT_TOLERANCE),
})

function listItems(changes: StepChange[]): NonNullable<Finding['items']> {
  const items = changes.map(({ step, text }) => ({ label: plain(step), text: plain(text) }))
  const more = { label: 'and', text: count(items.length - MAX_LISTED_CHANGES, 'more change') }
  return items.length > MAX_LISTED_CHANGES ? [...items.slice(0, MAX_LISTED_CHANGES), more] : items
}

function judge(changes: StepChange[], { steps }: CallShape, path: string): Finding[] {
  const [worse, lighter] = [changes.filter((change) => change.worse), changes.filter((change) => !change.worse)]
  const detail = `If this is intended, accept it ${ACCEPT}, and commit ${plain(path)}.`
  const notice: Finding = {
    state: 'notice',
    text: `other changes, which pass; keep them ${ACCEPT}`,
    items: listItems(lighter),
  }
  const verdict: Finding =
    worse.length > 0
      ? { state: 'fail', text: 'the calls have grown', items: listItems(worse), detail }
      : { state: 'pass', text: `the calls have not grown (${count(steps.length, 'step')})` }
  return lighter.length > 0 ? [verdict, notice] : [verdict]
}

async function findCallChanges(
  context: MatcherContext,
  result: BenchmarkResult,
  options: CallSnapshotOptions = {},
): Promise<Finding[]> {
  const settings = validate(schema, options, NAME)
  const { path, name } = locateEntry(NAME, '__calls__', result, settings)
  const lacking = shapeShortfall(result)
  if (lacking) return [lacking]
  // `shapeShortfall` refuses a result that has no shape.
  const shape = result.shape as CallShape

  const isFake = result.runs.some(({ timeline }) => timeline.some(({ fake }) => fake))
  const key: CallSnapshotKey = { name, server: isFake ? 'fake' : 'real' }
  const entries = readCallSnapshots(path).filter((entry) => entry.name === name)
  const stored = entries.find(({ server }) => server === key.server)
  const mode = readUpdateMode(context, false)
  if (!stored && mode === 'none') {
    const other = entries[0] ? ' It has one for the other kind of server, whose answers give other prompts.' : ''
    const missing = `there is no call snapshot ${quote(name)} on ${SERVERS[key.server]} in ${plain(path)}`
    return [unusable(missing, `None is written in CI. Run the test locally, and commit that file.${other}`)]
  }

  const changes = stored ? listShapeChanges(stored, shape, settings.tolerance) : []
  if (stored && (mode !== 'all' || changes.length === 0)) return judge(changes, shape, path)
  await writeCallSnapshot(path, key, stored ? keepNames(stored, shape) : shape)
  const text = `call snapshot ${stored ? 'updated' : 'written'}: commit ${plain(path)}`
  const blind = {
    label: 'the run',
    text: 'the first byte is not held: the stream was left unread, or its answer came all at once',
  }
  return [{ state: 'notice', text, items: [...listItems(changes), ...(shape.streamsThrough === null ? [blind] : [])] }]
}

export const callSnapshotMatchers = {
  /** Compares the requests of an app's runs with a committed file, and fails if they have grown. Await it. */
  toMatchCallSnapshot: defineStored(NAME, findCallChanges),
}
