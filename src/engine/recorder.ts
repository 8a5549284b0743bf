import { existsSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { HAS_CONFLICT } from '../store/files/versioned.ts'
import {
  checkReplaceable,
  RECORD_AGAIN,
  type Recording,
  type RecordingNotes,
  readRecording,
  type Track,
  writeRecording,
} from '../store/recording.ts'
import { fail, messageOf } from '../support/errors.ts'
import { shortHash } from '../support/json.ts'
import { plain } from '../support/text.ts'
import { isBaseProcess } from '../test-scope/base-role.ts'
import type { TestScope } from '../test-scope/scope.ts'
import type { CheckedCommon } from './options.ts'
import { resolveSource, type Source } from './source.ts'

/** The recording's path. `counter` numbers those of one test. It is `undefined` if there is no test to name it after. */
function findPath(
  { recording, name }: CheckedCommon,
  scope: TestScope | undefined,
  counter: string,
): string | undefined {
  const file = scope?.identity.file
  if (recording || !scope || !file) return recording
  const title = scope.nextName(counter, name)
  const slug = title
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 60)
    .replace(/^-|-$/g, '')
  // The hash distinguishes titles that differ only in case, punctuation or non-Latin letters.
  const fileName = `${slug}${slug && '-'}${shortHash(title).slice(0, 6)}.json`
  return join(dirname(file), '__recordings__', basename(file), fileName)
}

const refuseUnnamed = (caller: string) =>
  fail(
    `${caller}: give the file in "recording". It is named after the test only under the Vitest plugin or the Jest set-up file.`,
  )

const hashRequests = (tracks: Track[]) =>
  tracks
    .map(({ runs }) =>
      runs.map(({ calls, app }) => [...calls, ...(app?.others ?? [])].map(({ request }) => shortHash(request)).sort()),
    )
    .join(' ')

/** Reads or writes the recording of one measurement. */
export class Recorder {
  /** Under `'auto'`, this starts as `'replay'` if there is a recording. */
  source: Exclude<Source, 'auto'>
  readonly keepText: boolean
  #of: Recording['of']
  #path: string
  #maxErrorRate: number
  #normalises: boolean
  #isAuto: boolean
  #isOutdated = false
  #canMatchSteps: boolean
  /** Why an app did not match a recording that has placeholders. They may be the cause, instead of a change. */
  #standInMismatch: string | undefined
  /** True if the recording being replayed has the answers' real text. */
  replaysText = false

  constructor(of: Recording['of'], options: CheckedCommon, scope: TestScope | undefined) {
    const source = resolveSource(options.source)
    this.#isAuto = source === 'auto'
    this.keepText = options.keepText ?? false
    this.#of = of
    this.#canMatchSteps = of === 'observe' && !('match' in options)
    this.#normalises = options.normalize !== undefined
    this.#path = source === 'live' ? '' : (findPath(options, scope, 'recording') ?? refuseUnnamed(`${of}()`))
    // A live measurement needs its recording in a replay. Counting all of them covers every path that a replay can use.
    scope?.markUsed(findPath(options, scope, 'measurement'))
    this.#maxErrorRate = options.maxErrorRate ?? 0
    this.source = source === 'auto' ? 'replay' : source
    if (source === 'record' || (this.#isAuto && !existsSync(this.#path))) this.#startRecording()
  }

  #startRecording(): void {
    this.source = isBaseProcess() ? 'live' : 'record'
    if (this.source === 'record') checkReplaceable(this.#path)
  }

  /** Under `'auto'`, changes from replaying to recording if the replay did not match. Returns whether it did so. */
  switchToRecording(): boolean {
    if (!this.#isAuto || !this.#isOutdated || this.source !== 'replay') return false
    this.#startRecording()
    return true
  }

  /** Reads the recording. Throws if another command made it, or if it does not have `tracks` tracks. */
  read(tracks: number | undefined): Recording {
    let recording: Recording
    try {
      recording = readRecording(this.#path)
    } catch (error) {
      this.#isOutdated = messageOf(error).includes(HAS_CONFLICT)
      throw error
    }
    if (recording.of !== this.#of) this.mismatch([`it is a recording of ${recording.of}()`])
    if (tracks !== undefined && recording.tracks.length !== tracks)
      this.mismatch([
        recording.ranking
          ? `"variants" and "vary" gave ${recording.tracks.length} results and now give ${tracks}`
          : `"vary" had ${recording.tracks.length} values and now has ${tracks}`,
      ])
    if (this.#isAuto && recording.keepText !== this.keepText) this.mismatch(['"keepText" has changed'])
    this.replaysText = recording.keepText
    return recording
  }

  /** Throws the error for an outdated recording. `byApp` means that the requests which an app made differ. */
  mismatch(changes: string[], byApp = false): never {
    this.#isOutdated = true
    const hint =
      byApp && !this.replaysText ? ' If the app builds on the text of an answer, record with keepText: true.' : ''
    const patterns = this.#normalises
      ? ' The patterns in "normalize" count only if they were given when recording too.'
      : ''
    const bySteps = byApp && this.#canMatchSteps ? " To judge an edit on the recorded answers, pass match: 'step'." : ''
    if (hint) this.#standInMismatch = changes.join('; ')
    return fail(
      `The request is not the one recorded in ${plain(this.#path)}: ${changes.join('; ')}. ${RECORD_AGAIN}${hint}${bySteps}${patterns}`,
    )
  }

  save(tracks: Track[], notes?: RecordingNotes): void {
    if (this.#standInMismatch && hashRequests(tracks) === hashRequests(readRecording(this.#path).tracks))
      fail(
        `The app still makes the calls recorded in ${plain(this.#path)}, so that file was kept. It cannot be replayed with placeholders for its answers: ${this.#standInMismatch}. Pass keepText: true.`,
      )
    const content = { of: this.#of, keepText: this.keepText, ...notes, tracks }
    writeRecording(this.#path, content, this.#maxErrorRate)
  }
}
