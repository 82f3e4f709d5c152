//! The HTML page, in Chromium.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::fleet::Fleet;
use crate::{figures, status};

/// The least contrast of any text with the panels, by the formula of WCAG, and whether those are dark.
const CONTRAST: &str = "{
  const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(it => it / 255)
    .map(it => it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4)
    .reduce((sum, it, channel) => sum + it * [0.2126, 0.7152, 0.0722][channel], 0.05);
  const panel = luminance(getComputedStyle(document.querySelector('section')).backgroundColor);
  const colours = new Set([...document.querySelectorAll('body *:not(i)')].map(it => getComputedStyle(it).color));
  [Math.min(...[...colours].map(luminance).map(it => Math.max(it / panel, panel / it))), panel < 0.5]
}";

/// How many kinds of mark the legends have, and how many of those still differ with every colour taken away.
const SHAPES: &str = "{
  const shapes = new Map([...document.querySelectorAll('.legend i')].map(mark => {
    const it = getComputedStyle(mark);
    const isFilled = it.backgroundColor != 'rgba(0, 0, 0, 0)';
    const pattern = it.backgroundImage.replace(/rgba?\\(.*?\\)/g, '');
    return [mark.className, [it.width, it.height, it.borderStyle, it.borderWidth, isFilled, pattern].join()];
  }));
  [shapes.size, new Set(shapes.values()).size]
}";

fn count(browser: &mut Browser, selector: &str) -> Value {
    browser.evaluate(&format!("document.querySelectorAll({selector:?}).length"))
}

/// With `GPUFLEET_SCREENSHOTS` set to a folder, this also stores what it sees there.
#[test]
fn the_page_shows_every_card_at_ten_nodes_and_a_thousand_in_light_and_dark() {
    let mut browser = Browser::start();
    for blocks in [1, 100] {
        let cluster = Fleet::of(blocks).serve();
        let all = figures(&cluster.connection, &[])["capacity"].take();
        browser.open(&status(&cluster.connection, &["--format", "html"]));
        assert_eq!(count(&mut browser, ".cards"), 10 * blocks);
        for state in ["held", "free", "unavailable"] {
            assert_eq!(count(&mut browser, &format!(".cards .{state}")), all[state], "{state}");
        }
        assert_eq!(browser.evaluate(SHAPES), json!([8, 8]));

        for (width, theme) in [(1280, "light"), (1280, "dark"), (390, "light")] {
            browser.show(width, if blocks == 1 { 940 } else { 2200 }, theme);
            let seen = browser.evaluate(CONTRAST);
            assert!(
                seen[0].as_f64().unwrap() >= 4.5 && seen[1] == (theme == "dark"),
                "{theme}: {seen}"
            );
            let size = browser
                .evaluate("[document.documentElement.scrollWidth, document.body.scrollHeight]");
            let screens = size[1].as_u64().unwrap() / 880;
            assert!(
                size[0].as_u64() <= Some(width.into()) && (width < 1280 || screens < 4),
                "{width}: {size}"
            );
            if let Some(folder) = std::env::var_os("GPUFLEET_SCREENSHOTS") {
                let file = std::path::Path::new(&folder)
                    .join(format!("{}-{width}-{theme}.png", 10 * blocks));
                std::fs::write(file, BASE64_STANDARD.decode(browser.screenshot()).unwrap())
                    .unwrap();
            }
        }
    }

    // Pretraining holds 32 GPUs, 8 of them beyond its guarantee, and waits for 16 more.
    browser.open(&status(
        &Fleet::of(1).with_hostile_names().serve().connection,
        &["--format", "html"],
    ));
    let bar = "{
      const row = [...document.querySelectorAll('.quotas tr')].find(it => it.cells[0].innerText == 'pretraining');
      const width = selector => row.querySelector(selector).getBoundingClientRect().width;
      ['.held', '.borrowed', '.waiting', '.guaranteed'].map(it => Math.round(48 * width(it) / width('.bar')))
    }";
    assert_eq!(browser.evaluate(bar), json!([24, 8, 16, 24]));

    assert_eq!(count(&mut browser, "script, img, a"), 0);
    for text in ["document.title", "document.querySelector('.tiles li[title*=img]').title"] {
        assert!(
            browser.evaluate(text).as_str().unwrap().contains("\"'><img src=x><script>"),
            "{text}"
        );
    }
}
