import { type FitOptions, fitProfile } from '../commands/fit/fit-profile.ts'
import { AbortError } from '../engine/session.ts'
import { formatMs, formatNumber } from '../result/format.ts'
import { describeFit, type FittedProfile, timePrompt } from '../result/server-pace.ts'
import { writeJson } from '../store/files/write-json.ts'
import { checkReplaceable } from '../store/profile.ts'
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
  ]
  return plain(`${describeFit(fit)}, from ${count(fit.calls, 'call')}: ${facts.join('; ')}.`)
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
    print(`\nServe its twin with: inference-budget serve --profile ${plain(out)}`)
    return EXIT.ok
  } catch (error) {
    if (!(error instanceof AbortError)) throw error
    print('Interrupted, so no profile was saved.')
    return EXIT.interrupted
  }
}
