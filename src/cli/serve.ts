import { fakeDaemon } from '../fake/fake-daemon.ts'
import type { FakeOptions } from '../fake/options.ts'
import { sleep } from '../support/clock.ts'
import { EXIT, print } from './output.ts'

export const DEFAULT_PROFILE = { tokPerSec: 50, ttftMs: 200 }

export async function serveCommand(flags: FakeOptions): Promise<number> {
  const stop = new AbortController()
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort())
  const daemon = await fakeDaemon(flags.finals || flags.recording ? flags : { profile: DEFAULT_PROFILE, ...flags })
  print(`The fake daemon is listening on ${daemon.url}`)
  print('It speaks Ollama (/api), OpenAI (/v1) and Anthropic (/v1/messages). Ctrl-C stops it.')
  while (!stop.signal.aborted) await sleep(Infinity, stop.signal)
  await daemon.close()
  return EXIT.ok
}
