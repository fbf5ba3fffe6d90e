// Sets what core/artifacts/layout.py gives. All words arrive as strings, which typst never parses.
#let content = json(bytes(sys.inputs.content))

#let ink = rgb("#1c2430")
#let muted = rgb("#5c6675")
#let accent = rgb("#1f4e8c")
#let hairline = 0.5pt + rgb("#cdd4de")
#let wash = rgb("#f1f5fa")

#set document(title: content.title)
#set text(font: content.fonts, size: 11pt, fill: ink, lang: content.language)
#set par(leading: 0.68em, spacing: 1.05em)
#set list(marker: text(fill: accent)[•], indent: 0.3em, body-indent: 0.7em, spacing: 0.9em)
#set enum(indent: 0.1em, body-indent: 0.6em, spacing: 0.9em)
#set page(
  paper: "a4",
  margin: (x: 2.5cm, top: 2.4cm, bottom: 2.6cm),
  footer: context text(8.5pt, fill: muted, grid(
    columns: (1fr, auto),
    column-gutter: 2em,
    if here().page() > 1 { content.running_title },
    counter(page).display("1 / 1", both: true),
  )),
)
#show heading: set text(fill: accent)
#show heading.where(level: 1): set text(15pt)
#show heading.where(level: 1): set block(above: 1.55em, below: 0.8em)
#show heading.where(level: 2): set text(12pt, fill: ink)
#show heading.where(level: 2): set block(above: 1.4em, below: 0.75em)
#show link: set text(fill: accent)
// An address or a hash would run off the page. Empty boxes let it break, and add no character.
#show regex("[0-9A-Za-z_%=&+.,:]{24,}"): it => {
  it.text.clusters().chunks(8).map(array.join).join(box())
}

#let span(it) = {
  let words = if it.style == "bold" { strong(it.text) }
    else if it.style == "italic" { emph(it.text) }
    else if it.style == "code" { text(font: ("DejaVu Sans Mono", ..content.fonts), 0.82em, it.text) }
    else { it.text }
  if it.url == none { words } else { link(it.url, words) }
}
#let target(n) = label("source-" + str(n))
#let marker(n) = link(target(n), text(0.8em, "[" + str(n) + "]"))
#let run(it) = {
  it.spans.map(span).join()
  if it.cites != () { sym.space.nobreak + it.cites.map(marker).join() }
}
#let line-of(runs) = [#runs.map(run).join(" ")]

#let grid-of(piece) = {
  set text(if piece.widths.len() > 6 { 8pt } else { 9.5pt }, hyphenate: true)
  block(above: 1.4em, below: 1.6em, table(
    columns: piece.widths.map(width => width * 1fr),
    inset: (x: 6pt, y: 6.5pt),
    stroke: (_, y) => (bottom: if y == 0 { 0.8pt + accent } else { hairline }, top: none),
    fill: (_, y) => if y == 0 { wash },
    table.header(..piece.rows.first().map(cell => strong(line-of(cell)))),
    ..piece.rows.slice(1).join(default: ()).map(line-of),
  ))
}

#let reference(piece) = block(spacing: 0.75em, text(9.5pt, grid(
  columns: (2.6em, 1fr),
  [#text(fill: accent, "[" + str(piece.n) + "]")#metadata(none)#target(piece.n)],
  line-of(piece.line),
)))

#let listing(code, origin) = {
  show raw: set text(font: ("DejaVu Sans Mono", ..content.fonts), 8.5pt)
  let lines = raw(code.first().spans.first().text, block: true)
  block(width: 100%, fill: wash, inset: 9pt, radius: 3pt, below: 0.6em, lines)
  block(above: 0.6em, text(8.5pt, fill: muted, line-of(origin)))
}

#let parts = (
  title: lines => block(below: 1.1em, {
    block(below: 1.2em, rect(width: 2.2cm, height: 3.5pt, fill: accent))
    set par(leading: 0.45em)
    text(if content.title.clusters().len() > 110 { 16pt } else { 23pt }, strong(lines.first()))
  }),
  subtitle: lines => block(below: 1.9em, text(10pt, fill: muted, lines.first())),
  heading: lines => heading(level: 1, lines.first()),
  subheading: lines => heading(level: 2, lines.first()),
  plain: lines => par(lines.first()),
  lead: lines => block(
    width: 100%, fill: wash, inset: (x: 14pt, y: 13pt), radius: 3pt, text(12pt, lines.first()),
  ),
  note: lines => par(text(9.5pt, fill: muted, lines.first())),
  bullets: lines => list(tight: false, ..lines),
  quote: lines => pad(left: 4pt, block(stroke: (left: 1.5pt + accent), inset: (x: 12pt, y: 3pt), {
    block(sticky: true, below: 0.75em, emph(lines.first()))
    text(9.5pt, fill: muted, lines.last())
  })),
  source: lines => block(sticky: true, above: 1.5em, below: 0.6em, text(10.5pt, lines.first())),
  origin: lines => block(sticky: true, above: 0.6em, below: 0.8em, {
    show link: set text(fill: muted)
    text(8.5pt, fill: muted, lines.first())
  }),
  closing: lines => block(
    width: 100%, above: 2.2em, stroke: (top: hairline), inset: (top: 8pt),
    text(8.5pt, fill: muted, lines.first()),
  ),
)

#for piece in content.pieces {
  if piece.kind == "grid" { grid-of(piece) }
  else if piece.kind == "reference" { reference(piece) }
  else if piece.kind == "numbered" { enum(tight: false, start: piece.first, ..piece.lines.map(line-of)) }
  else if piece.kind == "code" { listing(..piece.lines) }
  else { parts.at(piece.kind)(piece.lines.map(line-of)) }
}
