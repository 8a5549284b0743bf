import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process'
import { stripVTControlCharacters } from 'node:util'
import { redactEnvironment } from '../protocol/privacy/redact.ts'
import { setUnrefTimeout, sleep } from '../support/clock.ts'
import { distFile } from '../support/dist-file.ts'
import { clip, plain } from '../support/text.ts'

export interface SupervisedCommand {
  command: string
  /** When omitted, `command` runs in a shell. */
  args?: string[]
  cwd: string
  variables?: Record<string, string>
}

const KEPT_CHARACTERS = 64_000
const SHOWN_LINES = 8
/** Output lines that explain nothing: code excerpts, and stack frames of installed packages. */
const UNHELPFUL_LINE = /^[\s>\d]*\||^\s*(at|❯) .*(node_modules|node:internal)/
/** How long to read output after the exit. A daemon that the command left running can keep the pipes open for ever. */
const LAST_OUTPUT_MS = 500

/** A command that is killed when this process ends, however it ends. */
export class Supervised {
  readonly exited: Promise<number | null>
  #supervisor: ChildProcessWithoutNullStreams
  #output = ''

  constructor(job: SupervisedCommand, env?: NodeJS.ProcessEnv) {
    // Do not detach: Linux divides CPU time between sessions, so on a busy machine a detached base would run faster.
    const supervisor = spawn(process.execPath, [distFile('supervisor.mjs'), JSON.stringify(job)], {
      env,
      windowsHide: true,
    })
    const streams = [supervisor.stdout, supervisor.stderr]
    for (const stream of streams)
      stream
        .setEncoding('utf8')
        .on('data', (text: string) => (this.#output = (this.#output + text).slice(-KEPT_CHARACTERS)))
    supervisor.stdin.on('error', () => {})
    this.#supervisor = supervisor
    this.exited = new Promise((resolve) => {
      supervisor.on('close', resolve).on('error', () => resolve(null))
      supervisor.on('exit', () => setUnrefTimeout(LAST_OUTPUT_MS, () => streams.map((stream) => stream.destroy())))
    })
  }

  get output(): string {
    return redactEnvironment(stripVTControlCharacters(this.#output))
  }

  /** A few lines of output for an error message: from the first error, or else the last lines. */
  outputExcerpt(): string {
    const lines = this.output.split('\n').filter((line) => /\w/.test(line) && !UNHELPFUL_LINE.test(line))
    const first = lines.findIndex((line) => /error|●|FAIL/i.test(line))
    const shown = first < 0 ? lines.slice(-SHOWN_LINES) : lines.slice(first, first + SHOWN_LINES)
    return shown.map((line) => `  | ${clip(plain(line), 300)}`).join('\n')
  }

  /** Waits up to `graceMs` for the command to exit, then kills it. */
  async stop(graceMs: number): Promise<void> {
    const over = new AbortController()
    await Promise.race([this.exited, sleep(graceMs, over.signal)])
    over.abort()
    this.#supervisor.stdin.end('stop')
    await this.exited
  }
}
