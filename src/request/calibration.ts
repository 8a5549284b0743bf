import { fail } from '../support/errors.ts'
import { type Scale, writeWords } from '../workload/ruler.ts'

/** The longer fits a context of 2,048 tokens at five tokens a word. */
const WORDS = [8, 264] as const

/** Two calls show what a word costs, and what a call costs beside its words. `countTokens` makes one. */
export async function findScale(countTokens: (prompt: string) => Promise<number | null>): Promise<Scale> {
  const [few, many] = WORDS
  const short = await countTokens(writeWords('short', few))
  const long = short && (await countTokens(writeWords('long', many)))
  if (!short || !long || long <= short)
    return fail(
      `The workload asks for prompts of given lengths, but the server ${short ? 'counted no more tokens for a longer prompt' : 'sent no count of prompt tokens'}. Use a route that counts them, or a dataset().`,
    )
  const tokensPerWord = (long - short) / (many - few)
  return { tokensPerWord, fixedTokens: short - few * tokensPerWord }
}
