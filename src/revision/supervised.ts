import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process'
import { stripVTControlCharacters } from 'node:util'
import { redactEnvironment } from '../protocol/privacy/redact.ts'
import { ifStillRunning, sleep } from '../support/clock.ts'
import { distFile } from '../support/dist-file.ts'
import { clip, plain } from '../support/text.ts'

export interface Job {
  command: string
  /** Without them, the command is a line for the shell. */
  args?: string[]
  cwd: string
  variables?: Record<string, string>
}

const KEPT_CHARACTERS = 64_000
const SHOWN_LINES = 8
/** Quoted source, and the frames of installed packages. */
const NOISE = /^[\s>\d]*\||^\s*(at|❯) .*(node_modules|node:internal)/
/** A daemon that it has left behind may keep the output open. */
const LAST_OUTPUT_MS = 500

/** A command that cannot outlive this process. */
export class Supervised {
  readonly exited: Promise<number | null>
  #supervisor: ChildProcessWithoutNullStreams
  #output = ''

  constructor(job: Job, env?: NodeJS.ProcessEnv) {
    // Never detached: Linux shares the CPU between sessions, so under load a base in its own would outrun the head.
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
      supervisor.on('exit', () => ifStillRunning(LAST_OUTPUT_MS, () => streams.map((stream) => stream.destroy())))
    })
  }

  get output(): string {
    return redactEnvironment(stripVTControlCharacters(this.#output))
  }

  /** A few lines from its first error on, or else its last. */
  lastWords(): string {
    const lines = this.output.split('\n').filter((line) => /\w/.test(line) && !NOISE.test(line))
    const first = lines.findIndex((line) => /error|●|FAIL/i.test(line))
    const shown = first < 0 ? lines.slice(-SHOWN_LINES) : lines.slice(first, first + SHOWN_LINES)
    return shown.map((line) => `  | ${clip(plain(line), 300)}`).join('\n')
  }

  /** Gives it `graceMs` to end by itself. */
  async stop(graceMs: number): Promise<void> {
    const over = new AbortController()
    await Promise.race([this.exited, sleep(graceMs, over.signal)])
    over.abort()
    this.#supervisor.stdin.end('stop')
    await this.exited
  }
}
