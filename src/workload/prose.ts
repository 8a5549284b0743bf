import type { Random } from '../support/random.ts'

/** Ordinary English, with word lengths and punctuation like those of real prompts. */
const SENTENCES = `The ferry leaves the north pier at dawn, and returns before the evening market closes.
Our support team answers most questions within a day, though billing problems can take longer.
She compared the two reports carefully and found that the totals disagreed in several places.
If the package arrives damaged, take a photograph before you open it.
A good explanation starts with an example, and introduces the general rule afterwards.
The committee postponed its decision until the engineers had inspected the bridge again.
Customers may cancel a subscription at any time from the settings page.
Rain fell steadily through the night, so the river was high and brown by morning.
Why does the second request finish so much sooner than the first?
Keep your answers short, use plain language, and say so when you are unsure.
The museum keeps its oldest manuscripts in a cool, dark room beneath the library.
After the update, the application started quickly but used considerably more memory.
He planted beans, onions and potatoes along the southern wall of the garden.
Every order receives a confirmation email with a link for tracking the delivery.
Historians still argue about whether the treaty prevented a war or merely delayed it.
The function returns an empty list when no document matches the search.
Children learn new words fastest when they hear them in familiar situations.
Please summarise the following conversation and list any promises that were made.
Prices rose sharply in spring, then settled as new suppliers entered the market.
A small lighthouse stands on the rocks, where the current runs strongest.
Managers should review each request, approve it, and record the reason.
The recipe needs flour, butter, two eggs and a little patience.
Travellers are advised to carry water, a map and warm clothing.
Nobody expected the experiment to succeed on its very first attempt.`.split('\n')

/** Returns about `bytes` bytes of sentences in random order. */
export function writeProse(bytes: number, random: Random): string {
  let text = ''
  while (text.length < bytes) text += `${SENTENCES[Math.floor(random() * SENTENCES.length)]} `
  return text.slice(0, text.lastIndexOf(' ', Math.max(bytes, 12)))
}
