import { AbortError } from '../engine/session.ts'
import { fakeDaemon } from '../fake/fake-daemon.ts'
import type { ReportFiles } from '../report/files.ts'
import { type Check, makeEntry } from '../result/entry.ts'
import { listResults, type Subject } from '../result/subject.ts'
import { fail } from '../support/errors.ts'
import { type JsonObject, withoutUndefined } from '../support/json.ts'
import { checkWritable, EXIT, hasFailedCalls, interruption, print, progressDisplay, show } from './output.ts'
import { looksLikeRows, withWorkload } from './workload-flags.ts'

export type Flags = JsonObject &
  ReportFiles & { fake?: boolean; budget?: string[]; base?: string[]; head?: string[]; vary?: string }

const DEFAULT_PROMPT = 'Explain recursion to a new programmer, in detail and with an example.'

export const FAKE_PROFILE = { tokPerSec: 400, ttftMs: 40, loadMs: 400, jitter: 0.03 }

interface Command<T extends Subject> {
  name: string
  /** Options that come from --base, --head or --vary, and so need no default. */
  supplied?: JsonObject[]
  measure(options: JsonObject): Promise<T>
  judge(subject: T): Check[]
  /** Prints what follows the block. */
  /** Prints extra output after the report. */
  after?(subject: T, options: JsonObject): void
}

/** What every measuring command does around its measurement: the fake daemon, progress, Ctrl-C and the reports. */
export async function measuring<T extends Subject>(
  flags: Flags,
  { name, supplied = [], measure, judge, after }: Command<T>,
): Promise<number> {
  const { json, markdown, csv, html, fake, budget, base, head, vary, inconclusive, ...others } = flags
  const given = withWorkload(others)
  const files = { json, markdown, csv, html }
  checkWritable(files)
  const isGiven = (option: string) =>
    option in given || (supplied.length > 0 && supplied.every((some) => option in some || 'snapshot' in some))
  if (!fake && !isGiven('model')) fail(`${name} needs --model NAME. To try it with no server, use --fake.`)
  if (fake && given.url) fail('--fake brings its own server, so leave out --url.')
  if (typeof given.prompt === 'string' && looksLikeRows(given.prompt, process.argv))
    process.stderr.write('note: --prompt sends the whole file as one prompt. For a call for each row, use --dataset.\n')

  const signal = interruption()
  const daemon = fake ? await fakeDaemon({ profile: FAKE_PROFILE }) : undefined
  const progress = progressDisplay(name)
  const options = withoutUndefined({
    model: isGiven('model') ? undefined : 'fake',
    prompt:
      ['prompt', 'messages', 'input', 'workload'].some(isGiven) || /^(embeddings|rerank)$/.test(String(given.endpoint))
        ? undefined
        : DEFAULT_PROMPT,
    url: daemon?.url,
    ...given,
    signal,
    onProgress: progress.onProgress,
  })
  try {
    const subject = await measure(options).finally(progress.clear)
    const code = show([makeEntry(subject, judge(subject))], files, subject)
    after?.(subject, options)
    return hasFailedCalls(subject) && !budget ? EXIT.brokenBudget : code
  } catch (error) {
    if (!(error instanceof AbortError)) throw error
    const { partial } = error
    if (partial && listResults(partial).some(({ conditions }) => conditions.runs > 0))
      show([makeEntry(partial)], files, partial)
    else print('Interrupted before anything was measured.')
    return EXIT.interrupted
  } finally {
    await daemon?.close()
  }
}
