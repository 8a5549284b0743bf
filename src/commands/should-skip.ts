import { URL } from 'node:url'
import * as v from 'valibot'
import { resolveSource } from '../engine/source.ts'
import { PROVIDER_NAMES } from '../protocol/provider-names.ts'
import { type Endpoint, resolveEndpoint } from '../providers/endpoint.ts'
import { PROVIDERS } from '../providers/index.ts'
import { connectTimeoutMs } from '../providers/probe.ts'
import { readPort } from '../providers/proxy.ts'
import { type BenchmarkOptions, proxyOption } from '../request/options.ts'
import { isCi } from '../support/ci.ts'
import { spawnWorker } from '../support/threads/thread.ts'
import { choice, strict, text, validate } from '../support/validate.ts'
import { currentScope } from '../test-scope/bridge.ts'
import type { ReachQuestion } from '../transport/wire/reach-worker.ts'

const schema = v.partial(strict({ provider: choice(PROVIDER_NAMES), url: text, proxy: proxyOption }))

/** How long a worker may take to start on a machine that is busy starting a test run. */
const START_MS = 1500

/** Connects from a worker and blocks until it answers, because Jest needs the decision to skip synchronously. */
function isListening(endpoint: Endpoint): boolean {
  const url = new URL(endpoint.connectionOptions.proxy?.origin ?? endpoint.origin)
  const question: ReachQuestion = {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: readPort(url),
    timeoutMs: START_MS + connectTimeoutMs(endpoint),
    answer: new Int32Array(new SharedArrayBuffer(4)),
  }
  spawnWorker('reach-worker', question).unref()
  Atomics.wait(question.answer, 0, 0, question.timeoutMs)
  return question.answer[0] === 1
}

/**
 * Returns true, and prints a note, if nothing is listening at the server's address. It always returns false in CI,
 * where a missing server must fail the test, and under the sources `replay` and `auto`, which may need none.
 *
 * @example describe.skipIf(shouldSkip())('speed', () => {})
 */
export function shouldSkip(options: Pick<BenchmarkOptions, 'provider' | 'url' | 'proxy'> = {}): boolean {
  const { provider: name = 'ollama', ...access } = validate(schema, options, 'shouldSkip()')
  if (isCi() || ['replay', 'auto'].includes(resolveSource(undefined))) return false
  const provider = PROVIDERS[name]
  const endpoint = resolveEndpoint(provider, access)
  if (isListening(endpoint)) return false
  const text = `Skipped: no ${provider.label} server at ${endpoint.display}. In CI this fails instead. ${provider.startHint}`
  // A runner sends no report for a file whose tests were all skipped, so this goes straight to the terminal.
  process.stderr.write(`inference-budget: ${currentScope()?.identity.file ?? ''}\n  ${text}\n`)
  return true
}
