// The commands that fit a profile for the fake daemon, and serve it.

import { type FitOptions, fitProfile } from '../commands/fit/fit-profile.ts'
import { AbortError } from '../engine/session.ts'
import { fakeDaemon } from '../fake/fake-daemon.ts'
import { DEFAULT_PROFILE, type FakeOptions } from '../fake/options.ts'
import { formatMs, formatNumber, formatShare } from '../result/format.ts'
import { describeFit, type FittedProfile, timePrompt } from '../result/server-pace.ts'
import { writeJson } from '../store/files/write-json.ts'
import { checkReplaceable } from '../store/profile.ts'
import { sleep } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { count, plain } from '../support/text.ts'
import { checkPath, EXIT, interruption, print, printWrapped, progressDisplay } from './output.ts'

function describeProfile(profile: FittedProfile): string {
  const { tokPerSec, loadMs, slots, prefixCache, fit } = profile
  const ttfts = [100, fit.promptTokens].map(
    (tokens) => `${formatMs(timePrompt(profile, tokens, 0))} for ${count(tokens, 'prompt token')}`,
  )
  const facts = [
    `${formatNumber(tokPerSec)} tok/s`,
    `TTFT ${ttfts.join(' and ')}`,
    prefixCache ? 'a prefix cache' : 'no prefix cache',
    count(slots, 'slot'),
    loadMs > 0 ? `load ${formatMs(loadMs)}` : 'load not measured',
    `${formatShare(fit.error ?? null, -1)} error on other prompts`,
  ]
  return plain(`${describeFit({ ...fit, warnings: [] })}, from ${count(fit.calls, 'call')}: ${facts.join('; ')}.`)
}

export async function profileCommand({ out, ...options }: FitOptions & { out: string }): Promise<number> {
  if (!options.model) fail('profile needs --model NAME.')
  checkPath('--out', out)
  checkReplaceable(out)
  const { onProgress, clear } = progressDisplay('profile')
  try {
    const profile = await fitProfile({ ...options, onProgress, signal: interruption() }).finally(clear)
    writeJson(out, profile)
    printWrapped(describeProfile(profile))
    for (const { code, message } of profile.fit.warnings ?? []) printWrapped(`Warning (${code}): ${message}`)
    print(`\nServe its twin with: inference-budget serve --profile ${plain(out)}`)
    return EXIT.ok
  } catch (error) {
    if (!(error instanceof AbortError)) throw error
    print('Interrupted, so no profile was saved.')
    return EXIT.interrupted
  }
}

export async function serveCommand(flags: FakeOptions): Promise<number> {
  const signal = interruption()
  const daemon = await fakeDaemon(flags.finals || flags.recording ? flags : { profile: DEFAULT_PROFILE, ...flags })
  print(`The fake daemon is listening on ${daemon.url}`)
  print('It speaks Ollama (/api), OpenAI (/v1), Anthropic (/v1/messages) and Gemini (/v1beta). Ctrl-C stops it.')
  while (!signal.aborted) await sleep(Infinity, signal)
  await daemon.close()
  return EXIT.ok
}
