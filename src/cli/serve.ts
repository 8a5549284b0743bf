import { fakeDaemon } from '../fake/fake-daemon.ts'
import { DEFAULT_PROFILE, type FakeOptions } from '../fake/options.ts'
import { sleep } from '../support/clock.ts'
import { EXIT, interruption, print } from './output.ts'

export async function serveCommand(flags: FakeOptions): Promise<number> {
  const signal = interruption()
  const daemon = await fakeDaemon(flags.finals || flags.recording ? flags : { profile: DEFAULT_PROFILE, ...flags })
  print(`The fake daemon is listening on ${daemon.url}`)
  print('It speaks Ollama (/api), OpenAI (/v1), Anthropic (/v1/messages) and Gemini (/v1beta). Ctrl-C stops it.')
  while (!signal.aborted) await sleep(Infinity, signal)
  await daemon.close()
  return EXIT.ok
}
