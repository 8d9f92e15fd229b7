"""The summary whose tables are DataFrames, as ``summary2`` of statsmodels returns it."""

from typing import Any

from statsmodels.iolib.summary2 import Summary

from gridge.report.tables import FormattedNumber, Report, ReportTable


class FrameReport(Summary):
    """Its HTML and LaTeX are those of a ``Report``, which escapes the users' text."""

    def _convert_to_report(self) -> Report:
        tables: list[ReportTable] = []
        for frame, settings in zip(self.tables, self.settings, strict=True):
            heading = ["", *map(str, frame.columns)] if settings["header"] else []
            body = [
                [_format_cell(cell, settings["float_format"]) for cell in row]
                for row in frame.itertuples(index=settings["index"])
            ]
            title = "" if tables else self.title
            tables.append(ReportTable(title, heading[not settings["index"] :], body))
        return Report(tables, self.extra_txt)

    def as_html(self) -> str:
        return self._convert_to_report().as_html()

    def as_latex(self, label: str = "") -> str:
        return self._convert_to_report().as_latex() + (rf"\label{{{label}}}" if label else "")


def _format_cell(value: object, float_format: str) -> str:
    return FormattedNumber(float_format % value) if isinstance(value, float) else str(value)


def build_frame_report(
    results: Any,
    yname: str | None,
    xname: list[str] | None,
    title: str | None,
    alpha: float,
    float_format: str,
) -> FrameReport:
    summary = results.summary(yname, xname, title, alpha, slim=True)
    report = FrameReport()
    report.add_base(results, alpha, float_format, summary.tables[0].title, xname, yname)
    settings = {
        "Rule:": results.rule,
        "Effective parameters:": getattr(results, "df_effective", None),
        "Inference:": results.inference,
        "Covariance type:": results.cov_type,
    }
    report.add_dict({label: value for label, value in settings.items() if value is not None})
    report.extra_txt = summary.notes
    return report
